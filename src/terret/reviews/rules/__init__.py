"""Turning review feedback into rules in an AGENTS.md."""
