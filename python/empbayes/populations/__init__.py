"""Related populations: estimates from each one's rows, and regions for a target population."""
