"""Estimators of m and s, the conditional mean and scale of theta."""
