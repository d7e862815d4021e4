"""The one long-running process: it executes applied AgentRuns, fires schedules and holds chat sessions."""
