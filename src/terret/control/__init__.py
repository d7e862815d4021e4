"""The applied resources, admission under their policies, and the grants for an agent's browser."""
