"""State-machine workflows: one run, whose steps each have a role, a fresh copy and a typed result."""
