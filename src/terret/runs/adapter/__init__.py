"""The adapter contract: a runtime that is given its task in variables and files, and prints one result."""
