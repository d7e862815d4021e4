"""What a caller asks of a run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from terret.runs.stand_in import StandIn
from terret.runs.steering import Steering
from terret.runs.store import Run


@dataclass(frozen=True)
class Sent:
    """What was settled on the machine that sent a request to a cluster. Its prompt holds its task already."""

    earlier: Run | None
    default_runtime: str | None


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    prompt: str
    """May be empty if there is a `task`."""
    folder: Path
    task: str | None = None
    context: bool = True
    model: str | None = None
    offered_model: str | None = None
    """Stands in for the setting: the model of the runtime, the Agent or an earlier run wins over it."""
    runtime: str | None = None
    persona: str | None = None
    verify: str | None = None
    """An empty command turns a default check off."""
    harness: Path | None = None
    deployment: str | None = None
    source_root: Path | None = None
    roles: tuple[str, ...] = ()
    """Each is `NAME=RUNTIME[,MODEL]`."""
    max_steps: int | None = None
    steering: Steering | None = None
    continues: str | None = None
    inherits: bool = True
    """Whether a continuation keeps the earlier run's choices, and not only its files."""
    timeout: float | None = None
    max_cost: float | None = None
    max_tokens: int | None = None
    sandboxed: bool = True
    session: str | None = None
    """The name of the chat session of which this is a live stretch. It inherits no choice from the last one."""
    model_variables: Mapping[str, str] | None = field(default=None, repr=False)
    """The providers' keys and base URLs, if they are not this process's own."""
    agent: str | None = None
    allow_hosts: tuple[str, ...] = ()
    browser: bool = False
    system_prompt: str = ""
    tools: tuple[str, ...] | None = None
    """Narrows the standard tools. None means all."""
    adapter_args: tuple[str, ...] = ()
    """Further arguments for a one-shot adapter."""
    run_id: str | None = None
    """For a caller that must store the id before the run starts."""
    on_stored: Callable[[Run], None] | None = None
    """Is called once the run can be read, before any of its work. What it is given is not redacted."""
    stand_in: StandIn | None = None
    """For a trial, whose `folder` is a throwaway repository."""
    sent: Sent | None = None
    follow_up: Callable[[Run, str], str | None] | None = None
    """Is given each final answer, and returns a further prompt for the same conversation, if any."""
