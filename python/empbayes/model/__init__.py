"""A fitted model, and what it says of each row."""
