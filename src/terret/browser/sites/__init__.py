"""Sites as sub-agents: their own tools (WebMCP), and a memory for each."""
