"""From posteriors to decisions, and the evidence for trusting them."""
