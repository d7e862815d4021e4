"""Rounds in which an agent proposes, and frozen checks decide."""
