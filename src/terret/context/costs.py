"""Looking at what contexts cost. A look runs no command from the repository, approved or not, and counts no use."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from terret.base.errors import RefusedError, TerretError
from terret.base.git import Repository
from terret.context.catalogue import find_context, list_contexts
from terret.context.stats import read_usage

if TYPE_CHECKING:
    from terret.context.compiler import Bundle


def describe_contexts(repository: Repository) -> list[dict[str, Any]]:
    """What `terret context --list` prints, and for each whether it has a command."""
    return [
        offer.as_json() | {"runsCommand": offer.definition is not None and offer.definition.runs_command}
        for offer in list_contexts(repository)
    ]


def describe_usage(repository: Repository, warn: Callable[[str], None]) -> list[dict[str, Any]] | None:
    """What `terret context --stats` prints, or None if the counts cannot be read."""
    try:
        return [usage.as_json() for usage in read_usage(repository)]
    except TerretError as error:
        warn(f"{error.message} {error.next}")
        return None


def measure_context(repository: Repository, name: str, query: str | None) -> "Bundle":
    from terret.context.compiler import compile_context

    if find_context(repository, name).runs_command:
        raise RefusedError(
            "runs-a-command",
            f"The context {name} runs a command from the repository, which measuring never does.",
            f"Run `terret context {name} --json`.",
        )
    return compile_context(repository, name, query=query)
