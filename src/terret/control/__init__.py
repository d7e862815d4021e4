"""Admission: which runtime a run gets, and whether it may start."""
