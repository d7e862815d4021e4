"""Measuring whether a change to a harness helped."""
