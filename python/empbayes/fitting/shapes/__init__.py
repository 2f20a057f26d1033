"""Estimators of G, the shape of the prior."""
