"""Several effects per unit, shrunk together. docs/reference/joint.md gives the model."""
