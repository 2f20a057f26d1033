"""The distribution of the true effects, with intervals. docs/effects.md gives the method."""
