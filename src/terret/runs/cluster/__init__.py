"""Runs that are started here and carried out in a cluster."""
