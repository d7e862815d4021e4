"""Projecting the hub to the files that each vendor's agent reads. `engine.sync` is the way in."""
