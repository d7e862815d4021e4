"""Skill folders: their locks and their delivery."""
