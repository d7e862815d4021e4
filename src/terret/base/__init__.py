"""What every other package stands on: errors, locations, settings, approvals, SQLite, git and text."""
