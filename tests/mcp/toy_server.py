"""An MCP server of the official SDK: `python toy_server.py stdio`, or `http` or `sse`, which print their port."""

import json
import os
import re
import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context

transport = sys.argv[1]
server = MCPServer(transport)


@server.tool(structured_output=False)
def where(context: Context) -> str:
    """Says what this server can see."""
    request = context.request_context.request
    seen = {
        "transport": transport,
        "host": socket.gethostname(),
        "folder": sorted(path.name for path in Path().iterdir()),
        "token": any(re.search(r"terret-[\w-]{43}", value) for value in os.environ.values()),
        "login": request.headers.get("authorization") if request else None,
        "flavour": os.environ.get("FLAVOUR"),
    }
    return "SEEN " + json.dumps(seen)


@server.tool()
def crash() -> str:
    """Ends this server."""
    os._exit(1)


if transport == "stdio":
    print("Starting, on the wrong stream", flush=True)
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    app = server.sse_app() if transport == "sse" else server.streamable_http_app()
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
