"""The rules that a repository keeps for its agents."""
