"""The built-in runtime: a coding agent that speaks ACP on stdio and reaches its model through the gateway."""
