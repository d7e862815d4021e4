"""A real Chromium behind a guard, as tools for any agent."""
