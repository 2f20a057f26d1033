"""The evidence for trusting a fit: validation, diagnostics, simulation and robust intervals."""
