"""The model APIs that the gateway speaks, named by their prefix in `--model`."""

from typing import Literal

Api = Literal["anthropic", "openai", "openai-chat", "google"]
APIS: tuple[Api, ...] = ("anthropic", "openai", "openai-chat", "google")
TOOLS_ROUTE = "/mcp"
