"""What is stored of a run beside its receipt, in its JSON form."""

from typing import NotRequired, TypedDict


class ClusterPlace(TypedDict):
    """Where a run went."""

    context: str
    server: str
    namespace: str
    name: str
    """Of its AgentRun."""
    paths: dict[str, str]
    """Where each part of its upload is on this machine."""
    budget: NotRequired[list[float | None]]
    """That of the cluster's policy, in dollars and in tokens."""


class Details(TypedDict, total=False):
    """What `--continue` and recovery need to know, beyond the receipt."""

    folder: str
    sandboxed: bool
    harness: str | None
    deployment: str | None
    sourceRoot: str | None
    roles: list[str]
    maxSteps: int | None
    nextRole: str
    """The role of a workflow whose turn it is, until the workflow comes to a stop."""
    verify: str | None
    timeout: float
    maxCost: float | None
    maxTokens: int | None
    allowHosts: list[str]
    systemPrompt: str
    tools: list[str] | None
    condition: str | None
    """The completion condition that the task had when the run started."""
    claimFrom: str
    """The run from which it took over the task's claim."""
    earlierPrompts: list[str]
    """Those of the runs that this one continues, oldest first."""
    mountPoints: list[str]
    """Set once the copy is ready for the agent, and so may hold its work."""
    sessionId: str
    preamble: str
    """The digest of the instructions, for an agent that takes them in a prompt."""
    memoryOf: str
    """The uid of the Agent whose memory the conversation may hold."""
    session: str | None
    """The chat session of which this is a live stretch. Such a run is in no list, and does not expire."""
    connected: bool
    """The stretch got as far as taking turns."""
    spent: tuple[int, float]
    """The tokens and dollars that a session's conversation has taken of its budget."""
    told: str
    """The digest of the instructions that a session's runtime got with a message."""
    includes: list[str]
    """The earlier runs whose changes are part of this run's patch."""
    cluster: ClusterPlace
