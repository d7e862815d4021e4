"""Placing a run's processes in pods."""
