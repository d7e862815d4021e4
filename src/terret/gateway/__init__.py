"""The only way out of a sandbox, and the witness of what reached the model."""
