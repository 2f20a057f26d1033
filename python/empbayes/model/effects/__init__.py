"""The distribution of the true effects, with intervals: see docs/internals/effects-method.md."""
