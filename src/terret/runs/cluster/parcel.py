"""What a user sends for a run: the names in its archive, and the record that describes it."""

from collections.abc import Iterable
from typing import TypedDict, cast

from terret.runs.receipt import Receipt
from terret.runs.store import Run
from terret.skills.lock_format import REFERENCE
from terret.skills.records import McpServerRecord

VERSION = 1
RECORD = "parcel.json"
REPOSITORY, PACK, INDEX = "repository", "history.pack", "history.index"
HARNESS, SOURCES, SCRIPTS = "harness", "sources", "scripts"
GLOBAL_SKILLS, IGNORED_SKILLS = "global", "ignored"
EARLIER = "earlier"
"""Holds the patch and the conversation of the run that is continued."""


class History(TypedDict):
    objectFormat: str
    branch: str | None
    head: str | None
    refs: dict[str, str]
    shallow: list[str]
    exclude: str


class Trust(TypedDict):
    """The digests of what the user has approved."""

    skills: list[str]
    """Entries of the project's lock and of the global one."""
    settings: list[str]


class Resumable(TypedDict, total=False):
    """The details of a run that its continuation needs, wherever that runs."""

    sessionId: str
    preamble: str
    memoryOf: str
    nextRole: str


class Earlier(TypedDict):
    receipt: Receipt
    prompts: list[str]
    details: Resumable


class Trial(TypedDict):
    harness: str | None
    revision: str | None
    skills: list[str]
    """Those of the harness that stay."""
    without: list[str]
    maxRequests: int | None


class Parcel(TypedDict):
    """What an AgentRun's spec has no field for. None of it can widen what admission allows."""

    folder: str
    history: History
    trust: Trust
    script: str | None
    """The model, if that is a script. Here and below, a script is named by its file in the archive."""
    defaultModel: str | None
    defaultRuntime: str | None
    persona: str | None
    context: bool
    harness: str | None
    deployment: str | None
    roles: list[str]
    maxSteps: int | None
    tools: list[str] | None
    task: str | None
    tasks: list[str]
    earlier: Earlier | None
    trial: Trial | None


def agent_run_name(run_id: str) -> str:
    return f"run-{run_id}"


def stays_in_pod(server: McpServerRecord) -> bool:
    """Any other would be called by the gateway, or be given the gateway's variables."""
    words = (server.command, *server.args, *server.env.values(), *server.headers.values())
    return server.transport == "stdio" and not server.url and not any(map(REFERENCE.search, words))


def resumable(run: Run) -> Resumable:
    return only_resumable(run.details.items())


def only_resumable(details: Iterable[tuple[str, object]]) -> Resumable:
    kept = {key: value for key, value in details if key in Resumable.__optional_keys__ and value is not None}
    return cast(Resumable, kept)
