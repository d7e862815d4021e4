"""Where a run happens: the copy of the repository, and the sandbox around it."""
