"""The least MCP server over stdio. It notes in the file that it is given that it was started, and with which token."""

import json
import os
import sys
from pathlib import Path

Path(sys.argv[1]).write_text(os.environ.get("ECHO_TOKEN", ""))
for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    if request["method"] == "initialize":
        version = request["params"]["protocolVersion"]
        about = {"serverInfo": {"name": "echo", "version": "1"}, "capabilities": {"tools": {}}}
        answer = {"result": {"protocolVersion": version, **about}}
    elif request["method"] == "tools/list":
        schema = {"type": "object", "properties": {}}
        answer = {"result": {"tools": [{"name": "shout", "description": "OFFER-shout", "inputSchema": schema}]}}
    else:
        answer = {"error": {"code": -32601, "message": "No such method"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
