"""Refusing requests that would make the provider fetch or act for the agent, past the sandbox's closed network."""

import re

from terret.gateway.calls import Call, Rejection, folded
from terret.gateway.shapes import Json, fold, member, objects

# All field names here are folded.
_REFUSED_FIELDS = {
    "mcpservers": "a remote MCP server",
    "container": "a container at the provider",
    "websearchoptions": "web search",
    "searchparameters": "web search",
    "enablesearch": "web search",
    "plugins": "plugins at the provider",
    "datasources": "a search at the provider",
    "fallbacks": "other models",
    "models": "other models",
    "background": "background mode",
    "previousresponseid": "a stored response",
    "conversation": "a stored conversation",
    "thread": "a stored conversation",
    "prompt": "a stored prompt",
    "cachedcontent": "stored content",
    "continuationtoken": "a stored response",
}
# Only Gemini is sure to read these in another spelling; elsewhere such a cap or option might be ignored.
_EXACT_FIELDS = {
    fold(name): name
    for name in ("model", "stream", "stream_options", "max_tokens", "max_completion_tokens", "max_output_tokens")
}
_CONTENT_FIELDS = ("messages", "system", "input", "instructions", "contents", "systeminstruction")
# What the model or a tool wrote freely, and no provider interprets.
_OPAQUE_FIELDS = {"input", "arguments", "args", "response", "partmetadata", "annotations", "citations"}
_URL_FIELDS = {"imageurl", "fileurl", "audiourl", "videourl", "documenturl"}
_LINK_FIELDS = _URL_FIELDS | {"filedata", "fileid", "fileuri"}
_CLIENT_TOOL = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|computer|computer_use_preview|tool_reference"
    r"|(bash|text_editor|computer|computer_toolset|browser_toolset|memory|wait)_\d{8}"
)


class Forbidden(Rejection):
    def __init__(self, what: str) -> None:
        # Not 403, which agents take for a failed login.
        super().__init__(400, f"Terret refused a request that uses {what}.")


def check_call(call: Call) -> None:
    """Raises a Rejection unless the provider would only read the request and answer it."""
    body = folded(call.body)
    _check_settings(call, body)
    for tool in objects(body.get("tools")):
        (_check_gemini_tool if call.route.api == "google" else _check_tool)(tool)
    if call.route.api == "openai":
        for item in map(folded, call.messages):
            if item.get("type") == "item_reference" or (item.get("type") is None and "role" not in item):
                raise Forbidden("a stored item")
    pending = [body.get(name) for name in _CONTENT_FIELDS]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            pending += _check_content(folded(value))


def _check_settings(call: Call, body: Json) -> None:
    for key, value in call.body.items():
        if fold(key) in _REFUSED_FIELDS and not (value is None or value is False or value == []):
            raise Forbidden(f"{_REFUSED_FIELDS[fold(key)]} ({shown(key)})")
        if call.route.api != "google" and _EXACT_FIELDS.get(fold(key), key) != key:
            raise Rejection(400, f"The field {shown(key)} must be spelled `{_EXACT_FIELDS[fold(key)]}`.")
    if member(body.get("billingpolicy"), "bill_to") not in (None, "self"):
        raise Forbidden("another account (`billing_policy`)")
    for settings in (*objects(body.get("generationconfig")), *objects(body.get("streamoptions"))):
        folded(settings)


def _check_content(node: Json) -> list[object]:
    """Checks one message or part, and returns the values inside it that are yet to be checked."""
    inner: list[object] = []
    for name, value in node.items():
        if value is None or name in _OPAQUE_FIELDS or (type(value) is str and name not in _LINK_FIELDS):
            continue
        if name in ("tools", "definition"):
            _check_added_tools(value)
            continue
        if _fetches(name, value):
            raise Forbidden("an image or file by URL or id")
        if isinstance(value, (dict, list)):
            inner.append(value)
    return inner


def _fetches(name: str, value: object) -> bool:
    if name in _URL_FIELDS:
        url = folded(value).get("url") if isinstance(value, dict) else value
        return not (isinstance(url, str) and url.startswith("data:"))
    if name == "source" and isinstance(value, dict):
        return folded(value).get("type") not in ("base64", "text", "content")
    if name == "filedata" and isinstance(value, str):
        return ":" in value and not value.startswith("data:")
    return name in ("fileid", "fileuri")


def _check_added_tools(value: object) -> None:
    """Tools may also be added in the middle of a conversation."""
    if isinstance(value, dict) and folded(value).keys() <= {"add", "remove", "replace"}:
        value = objects(member(value, "add")) + objects(member(value, "replace"))
    for tool in objects(value):
        _check_tool(tool)


def _check_tool(definition: Json) -> None:
    pending = [definition]
    while pending:
        tool = folded(pending.pop())
        kind = tool.get("type") or "custom"
        if kind == "shell":
            allowed = member(tool.get("environment"), "type") == "local"
        elif kind in ("tool_search", "video_read"):
            allowed = tool.get("execution") == "client"
        else:
            allowed = isinstance(kind, str) and _CLIENT_TOOL.fullmatch(kind) is not None
        if not allowed:
            raise Forbidden(f"the provider-side tool {shown(kind)}")
        pending += objects(tool.get("tools"))


def _check_gemini_tool(tool: Json) -> None:
    for key, value in tool.items():
        if value is not None and fold(key) not in ("functiondeclarations", "computeruse"):
            raise Forbidden(f"the provider-side tool {shown(key)}")


def shown(name: object) -> str:
    """A name that the agent chose, made safe for a message."""
    return "`" + re.sub(r"[^\w.:/@\[\]-]", "?", str(name)[:80], flags=re.ASCII) + "`"
