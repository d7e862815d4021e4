"""The receipt, `terret.receipt.v1`. It is kept in its JSON form, so what is stored is what is printed."""

import time
from datetime import timedelta
from typing import Any, Literal, NotRequired, TypedDict

from terret.base.errors import Category
from terret.base.times import time_text

SCHEMA_VERSION = "terret.receipt.v1"

Phase = Literal["Pending", "Running", "Succeeded", "Failed", "Cancelled", "Skipped"]
PatchState = Literal["none", "pending", "applied", "superseded", "discarded"]
Source = Literal["terret", "system-prompt", "persona", "rules", "skill", "skill-offers", "memory", "context", "prompt"]
UNFINISHED = ("Pending", "Running")


class Failure(TypedDict):
    category: Category
    message: str
    next: str
    detail: NotRequired[str]
    """What the cluster said, in its own words."""


class Requested(TypedDict):
    source: Literal["override", "agent-default", "none"]
    runtime: str | None


class LockedSource(TypedDict):
    skill: str
    digest: str


class Resolved(TypedDict):
    runtime: str | None
    contract: str | None
    revision: str | None
    sourceLocks: list[LockedSource]
    model: str
    scripted: bool
    persona: str | None
    agent: str | None
    policy: str | None
    mcpServers: list[str]


class Recorded(TypedDict):
    digest: str | None


class Support(TypedDict):
    owner: str | None
    conformance: str | None


class ObservedSkill(TypedDict):
    name: str
    digest: str
    state: Literal["inlined", "loaded", "offered", "unseen"]


class Observed(TypedDict):
    models: list[str]
    skills: list[ObservedSkill]


class Usage(TypedDict):
    state: Literal["metered", "unavailable", "unmetered-exception"]
    inputTokens: int | None
    outputTokens: int | None
    cachedTokens: int | None
    costUsd: float | None
    reason: str | None


class ReachedHost(TypedDict):
    host: str
    count: int


class RefusedHost(ReachedHost):
    reason: str


class Egress(TypedDict):
    allowed: list[str]
    reached: list[ReachedHost]
    refused: list[RefusedHost]
    omitted: int


class AskedCard(TypedDict):
    id: str
    kind: str
    origin: str | None
    answer: str | None
    """`allowed`, `denied` or None."""


class Browsing(TypedDict):
    calls: dict[str, int]
    """By tool."""
    notDone: int
    """The calls that were refused or denied, or that failed."""
    origins: list[str]
    """Those for which a grant was used."""
    cards: list[AskedCard]


class SensitiveChange(TypedDict):
    path: str
    reason: str


class Patch(TypedDict):
    state: PatchState
    sensitive: list[SensitiveChange]


class SentContext(TypedDict):
    name: str
    estimatedTokens: int
    files: list[str]


class SentPart(TypedDict):
    source: Source
    name: str | None
    bytes: int | None
    """None for a file that was left to the runtime to load."""
    estimatedTokens: int | None


class MemoryUse(TypedDict):
    given: int
    digest: str | None
    added: int
    forgotten: int
    evicted: int


class Verification(TypedDict):
    command: str
    passed: bool
    exitCode: int | None
    tail: str
    changedChecks: list[str]


class Step(TypedDict):
    """One turn of one role of a workflow. Its keys mean what they do in the receipt."""

    role: str
    phase: Phase
    context: SentContext | None
    memory: MemoryUse | None
    sent: list[SentPart] | None
    startedAt: str
    finishedAt: str | None
    result: dict[str, Any] | None
    """The typed result."""
    changedFiles: list[str]
    failure: Failure | None
    requested: Requested
    resolved: Resolved
    recorded: Recorded
    support: Support
    enforced: list[str]
    claimed: list[str]
    egress: Egress
    observed: Observed
    usage: Usage


class Receipt(TypedDict):
    schemaVersion: str
    id: str
    phase: Phase
    prompt: str
    repository: str
    continues: str | None
    task: str | None
    context: SentContext | None
    memory: MemoryUse | None
    sent: list[SentPart] | None
    startedAt: str
    finishedAt: str | None
    result: str
    changedFiles: list[str]
    changedTasks: list[str]
    patch: Patch
    verification: Verification | None
    warnings: list[str]
    failure: Failure | None
    requested: Requested
    resolved: Resolved
    recorded: Recorded
    support: Support
    enforced: list[str]
    claimed: list[str]
    egress: Egress
    observed: Observed
    usage: Usage
    steps: list[Step]
    browser: NotRequired[Browsing]
    """Only a run that had the browser has this key."""


def timestamp(ago: timedelta = timedelta()) -> str:
    return time_text(time.time() - ago.total_seconds(), "milliseconds")


def unknown_usage() -> Usage:
    return Usage(state="unavailable", inputTokens=None, outputTokens=None, cachedTokens=None, costUsd=None, reason=None)


def new_receipt(run_id: str, prompt: str, repository: str, model: str, continues: str | None) -> Receipt:
    """A receipt that claims nothing yet. Each step of the pipeline fills in what it has established."""
    return Receipt(
        schemaVersion=SCHEMA_VERSION,
        id=run_id,
        phase="Running",
        prompt=prompt,
        repository=repository,
        continues=continues,
        task=None,
        context=None,
        memory=None,
        sent=None,
        startedAt=timestamp(),
        finishedAt=None,
        result="",
        changedFiles=[],
        changedTasks=[],
        patch=Patch(state="none", sensitive=[]),
        verification=None,
        warnings=[],
        failure=None,
        requested=Requested(source="none", runtime=None),
        resolved=Resolved(
            runtime=None,
            contract=None,
            revision=None,
            sourceLocks=[],
            model=model,
            scripted=False,
            persona=None,
            agent=None,
            policy=None,
            mcpServers=[],
        ),
        recorded=Recorded(digest=None),
        support=Support(owner=None, conformance=None),
        enforced=[],
        claimed=[],
        egress=Egress(allowed=[], reached=[], refused=[], omitted=0),
        observed=Observed(models=[], skills=[]),
        usage=unknown_usage(),
        steps=[],
    )
