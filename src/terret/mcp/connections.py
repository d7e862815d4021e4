"""Other people's MCP servers that a run connects: what each is, and whether its URL is approved. It imports no SDK."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from terret.base import approvals
from terret.base.digests import digest_bytes
from terret.base.errors import Category, RunError
from terret.language.ir import McpServer
from terret.skills.lock_format import REFERENCE
from terret.skills.records import McpServerRecord

APPROVAL = "mcp-url"
_SHORTEST_SECRET_IN_PATH = 16


@dataclass(frozen=True)
class Connection:
    name: str
    transport: str
    command: str = field(default="", repr=False)
    """For `sh`, in the sandbox."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    url: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    variables: tuple[str, ...] = ()
    """The user's variables that it takes."""
    shown: str = ""
    """The URL without any part that may be a credential."""

    @property
    def alias(self) -> str:
        """Its name as an agent knows it. Vendors put that into the names of tools, which may hold no dot."""
        return self.name.replace(".", "_")

    @property
    def digest(self) -> str:
        """Of the URL without its user and password, so that an approval outlasts a change of those."""
        return digest_bytes(os.fsencode(without_login(urlsplit(self.url))))


def without_login(url: SplitResult) -> str:
    return url._replace(netloc=url.netloc.rpartition("@")[2], fragment="").geturl()


def harness_connection(server: McpServer) -> Connection:
    """Raises RunError if it has no usable URL. This does not look for an approval."""
    if server.transport == "stdio":
        return Connection(server.name, "stdio", command=server.command or "")
    variable = server.url_variable
    text = _variable(server.name, variable, "harness") if variable else server.url or ""
    url = _split(server.name, text, "harness")
    secrets = [unquote(url.password or url.username or ""), url.password or "", *(v for _, v in parse_qsl(url.query))]
    shown = _origin(url) + url.path + "?…" * bool(url.query)
    if variable:  # some services put the key into the path
        secrets = [text, *secrets, *(part for part in url.path.split("/") if len(part) >= _SHORTEST_SECRET_IN_PATH)]
        shown = f"{_origin(url)} (from ${variable})"
    return Connection(server.name, server.transport, url=text, secrets=tuple(filter(None, secrets)), shown=shown)


def approved_connection(server: McpServer, harness: Path | None) -> Connection:
    """A command needs no approval, as it runs in the sandbox. Terret itself calls a URL, from outside it."""
    connection = harness_connection(server)
    if connection.url and connection.digest not in approvals.approved(APPROVAL):
        raise RunError(
            "policy-denied",
            f"MCP server `{server.name}` is at {connection.shown}, which is not approved.",
            f"If agents may use it, run `terret approve {shlex.quote(str(harness))}`.",
        )
    return connection


def urls_of(harness: Path) -> tuple[list[Connection], list[RunError]]:
    """The servers at a URL that any agent of a file connects, and why the others of them cannot be named now."""
    from terret.language.revision import compile_bundle

    roles = [role for each in compile_bundle(harness).harnesses for role in each.roles]
    connections, problems = [], []
    for server in dict.fromkeys(server for role in roles for server in role.mcp_servers):
        try:
            connections.append(harness_connection(server))
        except RunError as problem:
            problems.append(problem)
    return [connection for connection in connections if connection.url], problems


def locked_connection(record: McpServerRecord) -> Connection:
    """A server of the skill lock, which the user approved by trusting it. Raises RunError if a variable is not set."""
    values: dict[str, str] = {}

    def fill(text: str) -> str:
        return REFERENCE.sub(value_of, text)

    def value_of(reference: re.Match[str]) -> str:
        name = reference[0][2:-1]
        return values.setdefault(name, _variable(record.name, name, "integration"))

    command = shlex.join(map(fill, [record.command, *record.args])) if record.command else ""
    env, headers = ({key: fill(value) for key, value in part.items()} for part in (record.env, record.headers))
    url = fill(record.url)
    shown = _origin(_split(record.name, url, "integration")) if url else ""
    return Connection(record.name, record.transport, command, env, url, headers, (*values.values(),), (*values,), shown)


def _variable(server: str, name: str, category: Category) -> str:
    if not (value := os.environ.get(name, "").strip()):
        raise RunError(category, f"MCP server `{server}` needs the variable {name}, which is not set.", "Export it.")
    return value


def _split(server: str, text: str, category: Category) -> SplitResult:
    try:
        url = urlsplit(text)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and re.fullmatch(r"[!-\[\]-~]+", text):
            return url
    except ValueError:
        pass
    advice = "Give it as http://HOST/PATH or https://HOST/PATH, in ASCII and without spaces."
    raise RunError(category, f"The URL of MCP server `{server}` cannot be used.", advice)


def _origin(url: SplitResult) -> str:
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
