"""Reading an agent's HTTP request as a call to one of the four APIs, so that what is checked is what is sent on."""

import json
import math
import re
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, unquote

from terret.gateway.apis import Api
from terret.gateway.shapes import Json, fold, mapping, member, objects, strings

MAX_BODY_BYTES = 32 * 1024 * 1024

_ROUTES: dict[str, Api] = {
    "/v1/messages": "anthropic",
    "/v1/messages/count_tokens": "anthropic",
    "/v1/responses": "openai",
    "/v1/chat/completions": "openai-chat",
}
_GEMINI_ROUTE = re.compile(r"/(v1|v1beta)/models/(.+):(generateContent|streamGenerateContent)")
# Any other parameter could hold the token, or make Google leave the usage out or use another method.
_PASSED_PARAMETERS = {("beta", "true"), ("alt", "sse")}


class Rejection(Exception):
    """A request that the gateway answers itself, with an error."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.message = message


@dataclass(frozen=True)
class Route:
    api: Api
    action: str
    """The path after `/v1`, or Gemini's method."""
    query: str = ""
    model: str | None = None
    """Only Gemini names the model in the path."""
    version: str = "v1"

    @property
    def counts_tokens(self) -> bool:
        return self.action == "/messages/count_tokens"


@dataclass(frozen=True)
class Call:
    route: Route
    body: Json
    data: bytes
    """`body` as it goes to the provider."""

    @property
    def model(self) -> object:
        return self.route.model or self.body.get("model")

    @property
    def streamed(self) -> bool:
        if self.route.api == "google":
            return self.route.action == "streamGenerateContent"
        return bool(member(self.body, "stream"))

    @property
    def messages(self) -> list[Json]:
        name = {"openai": "input", "google": "contents"}.get(self.route.api, "messages")
        value = member(self.body, name)
        return [{"role": "user", "content": value}] if isinstance(value, str) else objects(value)

    @cached_property
    def tools(self) -> list[Json]:
        """The tool definitions. Codex may send them as an input item."""
        tools = objects(member(self.body, "tools")) + objects(self.body.get("functions"))
        for message in self.messages:
            if message.get("type") == "additional_tools":
                tools += objects(message.get("tools"))
        if self.route.api == "google":
            return [one for tool in tools for one in objects(member(tool, "functionDeclarations"))]
        return tools

    @property
    def main(self) -> bool:
        """False for a side call, such as one for a title, which offers the model no tools."""
        return bool(self.tools) and not self.route.counts_tokens

    @cached_property
    def text(self) -> str:
        return "\n".join(strings(self.body))

    def with_body(self, body: Json) -> "Call":
        return Call(self.route, body, json.dumps(body, separators=(",", ":")).encode())


def find_route(target: str) -> Route | None:
    path, _, query = target.partition("?")
    query = "&".join(f"{name}={value}" for name, value in parse_qsl(query) if (name, value) in _PASSED_PARAMETERS)
    if path in _ROUTES:
        return Route(_ROUTES[path], path.removeprefix("/v1"), query)
    if match := _GEMINI_ROUTE.fullmatch(unquote(path)):
        return Route("google", match[3], query, match[2], match[1])
    return None


def read_call(route: Route, data: bytes, encoding: str = "") -> Call:
    """Decompresses and parses a body. It rejects JSON that two parsers could read in two ways."""
    data = _decompress(data, encoding.strip().lower())
    try:
        body = json.loads(data.decode(), object_pairs_hook=_unique, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError) as error:
        raise Rejection(400, f"The body is not valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise Rejection(400, "The body is not a JSON object.")
    return Call(route, body, data)


def folded(node: Json) -> Json:
    """`node` under folded keys. Two spellings of one key are rejected, since a provider could take either."""
    result = {fold(key): value for key, value in node.items()}
    if len(result) < len(node):
        raise Rejection(400, "The body gives a field twice, in two spellings.")
    return result


def asking_for_usage(call: Call) -> Call:
    """Only Chat Completions leaves the usage out of a stream unless it is asked for."""
    if call.route.api != "openai-chat" or not call.streamed:
        return call
    options = mapping(call.body.get("stream_options"))
    if options.get("include_usage") is True:
        return call
    return call.with_body(call.body | {"stream_options": options | {"include_usage": True}})


def _unique(pairs: list[tuple[str, Any]]) -> Json:
    node = dict(pairs)
    if len(node) < len(pairs):
        raise ValueError("an object has the same key twice")
    return node


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("a number is not finite")
    return number


def _decompress(data: bytes, encoding: str) -> bytes:
    if encoding in ("", "identity"):
        return data
    if encoding not in ("gzip", "deflate"):
        raise Rejection(415, "A body must be uncompressed, or compressed with gzip or deflate.")
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
    try:
        plain = stream.decompress(data, MAX_BODY_BYTES + 1)
    except zlib.error:
        plain = b""
    if len(plain) > MAX_BODY_BYTES:
        raise too_large()
    if not stream.eof or stream.unused_data:
        raise Rejection(400, f"The body is not valid {encoding} data.")
    return plain


def too_large() -> Rejection:
    return Rejection(413, f"The body is larger than {MAX_BODY_BYTES // 2**20} MiB.")
