"""The MCP servers of a run: those that its role connects, and those that its skills need."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from terret.base.errors import RunError
from terret.gateway.apis import TOOLS_ROUTE
from terret.mcp.connections import Connection, approved_connection, locked_connection
from terret.runs.redaction import real_secrets
from terret.runs.store import Run
from terret.skills.records import McpServerRecord

if TYPE_CHECKING:
    from terret.language.revision import Revision

OWN_SERVER = "terret"


def role_connections(revision: "Revision | None", harness: Path | None) -> list[Connection]:
    """For a revision of one role. Raises RunError unless each URL is usable and approved."""
    found: dict[str, Connection] = {}
    for server in revision.roles[0].mcp_servers if revision else ():
        connection = approved_connection(server, harness)
        if connection.alias in (OWN_SERVER, *found):
            message = f"MCP server `{server.name}` would be `{connection.alias}` to an agent, and that name is taken."
            raise RunError("harness", message, "Rename it.")
        found[connection.alias] = connection
    return [*found.values()]


def all_connections(
    run: Run, of_role: Sequence[Connection], needed: Sequence[McpServerRecord], all_tools: bool
) -> tuple[Connection, ...]:
    """Adds the servers that skills need, unless the role has its own of that name or its tools are limited."""
    connections = list(of_role)
    for record in needed:
        if not all_tools:
            run.warn(f"MCP server `{record.name}`, which a skill needs, was left out: the agent's tools are limited.")
        elif record.name not in (OWN_SERVER, *(connection.alias for connection in connections)):
            connections.append(_for_skill(run, record))
    run.receipt["resolved"]["mcpServers"] = [connection.name for connection in connections]
    return tuple(connections)


def routes(connections: Sequence[Connection], all_tools: bool) -> dict[str, str]:
    """The gateway's route to each server. A role that lists its tools gets those alone, and what it connects."""
    own = {OWN_SERVER: TOOLS_ROUTE} if all_tools else {}
    return own | {connection.alias: f"{TOOLS_ROUTE}/{connection.alias}" for connection in connections}


def _for_skill(run: Run, record: McpServerRecord) -> Connection:
    connection = locked_connection(record)
    if connection.command and connection.variables:
        if any(key in value for key in real_secrets(run.secrets) for value in connection.secrets):
            message = f"MCP server `{record.name}` would take the model provider's key into the sandbox."
            raise RunError(
                "policy-denied", message, f"Give it a key of its own, or `terret skill disable {record.name}`."
            )
        names = ", ".join(connection.variables)
        run.warn(f"MCP server `{record.name}` was given {names} in the sandbox, where the agent could read them too.")
    return connection
