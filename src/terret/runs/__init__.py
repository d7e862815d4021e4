"""The one pipeline: admit, resolve, prepare, execute, record."""
