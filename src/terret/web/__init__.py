"""The studio and the AG-UI endpoint."""
