"""Tools of an MCP server that answers plain JSON over HTTP and keeps no session, as a run's gateway does.

The SDK's client would add a third to this runtime's start, for a few requests.
"""

import itertools
import json
from dataclasses import dataclass
from typing import Any

import httpx2

from terret.runtimes.builtin.tools.results import Result, ToolError, clip

_PROTOCOL = "2025-06-18"
_SECONDS = 600
_MAX_CHARACTERS = 61_000
"""Room for the longest result of Terret's own tools."""


@dataclass(frozen=True)
class RemoteTool:
    server: "Server"
    name: str
    schema: dict[str, Any]
    """With its `description`."""

    async def call(self, arguments: dict[str, Any]) -> Result:
        answer = await self.server.request("tools/call", name=self.name, arguments=arguments)
        text = "\n".join(map(_as_text, answer["content"])) or json.dumps(answer.get("structuredContent", "Done."))
        return Result(clip(text, _MAX_CHARACTERS), bool(answer.get("isError")))


def _as_text(part: dict[str, Any]) -> str:
    text = part.get("resource", part).get("text")
    return text if isinstance(text, str) else f"[{part.get('uri') or part['type']}: not text, so it is left out]"


class Server:
    def __init__(self, name: str, url: str, headers: dict[str, str]) -> None:
        self.name = name
        self._url = url
        self._ids = itertools.count(1)
        headers = headers | {"accept": "application/json, text/event-stream", "mcp-protocol-version": _PROTOCOL}
        # Plain HTTP on loopback needs no certificates, which are slow to load.
        self._client = httpx2.AsyncClient(headers=headers, timeout=_SECONDS, verify=False, trust_env=False)

    async def tools(self) -> list[RemoteTool]:
        """Raises ToolError unless the server is of this kind."""
        if not self._url.startswith("http://127.0.0.1:"):
            raise ToolError("only a server on loopback can be used.")
        client = {"name": "terret", "version": "1"}
        await self.request("initialize", protocolVersion=_PROTOCOL, capabilities={}, clientInfo=client)
        await self._post({"method": "notifications/initialized"})
        page = await self.request("tools/list")
        listed = page["tools"]
        while (cursor := page.get("nextCursor")) is not None:
            page = await self.request("tools/list", cursor=cursor)
            listed += page["tools"]
        return [
            RemoteTool(self, t["name"], t["inputSchema"] | {"description": t.get("description", "")}) for t in listed
        ]

    async def request(self, method: str, **params: object) -> dict[str, Any]:
        answer = await self._post({"id": next(self._ids), "method": method, "params": params})
        if not isinstance(result := answer.get("result"), dict):
            raise ToolError(f"the MCP server refused {method}: {answer.get('error')}")
        return result

    async def _post(self, message: dict[str, Any]) -> dict[str, Any]:
        try:
            response = await self._client.post(self._url, json={"jsonrpc": "2.0", **message})
            return response.json() if "id" in message else {}
        except (httpx2.HTTPError, ValueError) as error:
            raise ToolError(f"the MCP server did not answer {message['method']}: {error}") from None
