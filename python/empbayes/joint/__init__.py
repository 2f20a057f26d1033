"""Several effects per unit, shrunk together. docs/joint.md gives the model."""
