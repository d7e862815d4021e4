"""The task graph: what is to do, what waits for what, and who is on it."""
