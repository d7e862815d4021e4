"""One module for each vendor's agent. Each defines `ENTRY`."""
