"""Scripts that a model writes and its owner approves."""
