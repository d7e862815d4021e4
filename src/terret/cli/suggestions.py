"""What the shell offers at Tab for an ID or a name. Each store is imported only then."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from terret.base.errors import TerretError
from terret.cli.output import one_line

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from terret.hub.discovery import Discovery

_Described = Iterable[tuple[str, str]]
_Suggest = Callable[[click.Context, click.Parameter, str], "list[CompletionItem]"]
_NEWEST = 50


def _suggesting(find: Callable[[], _Described]) -> _Suggest:
    def suggest(_context: click.Context, _parameter: click.Parameter, typed: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        try:
            found = [(name, text) for name, text in find() if name.startswith(typed)]
        except (TerretError, OSError):  # the command itself will say what is wrong
            return []
        # A name can come from a clone, and bash puts it on the command line unquoted.
        plain = ((name, text) for name, text in found if all(c.isalnum() or c in "._-" for c in name))
        return [CompletionItem(name, help=one_line(" ".join(text.split())[:60]) or None) for name, text in plain]

    return suggest


def files(_context: click.Context, _parameter: click.Parameter, typed: str) -> "list[CompletionItem]":
    """For an argument that is often a path, and that click does not know as one."""
    from click.shell_completion import CompletionItem

    return [CompletionItem(typed, type="file")]


def _runs() -> _Described:
    from terret.base.git import find_project
    from terret.runs.store import newest_runs

    return ((run.id, run.receipt["prompt"]) for run in newest_runs(find_project(Path.cwd()), _NEWEST))


def _resources(kind: str) -> _Described:
    from terret.control.schema import kind_named
    from terret.control.store import list_resources

    return ((found.name, found.spec.get("displayName", "")) for found in list_resources(kind_named(kind)))


runs = _suggesting(_runs)
agents = _suggesting(lambda: _resources("Agent"))
chats = _suggesting(lambda: dict([*_resources("HarnessSession"), *_resources("Agent")]).items())
runs_and_sessions = _suggesting(lambda: [*_runs(), *((name, "chat") for name, _ in _resources("HarnessSession"))])


def resources(context: click.Context, parameter: click.Parameter, typed: str) -> "list[CompletionItem]":
    """Those of the kind that was typed before."""
    kind = context.params.get("kind") or context.params.get("target") or ""
    return _suggesting(lambda: _resources(kind))(context, parameter, typed)


def values(context: click.Context, parameter: click.Parameter, typed: str) -> "list[CompletionItem]":
    """Those of the setting that was typed before."""
    suggest = {"runtime": runtimes, "sandbox.include": files}.get(context.params.get("key") or "")
    return suggest(context, parameter, typed) if suggest else []


@_suggesting
def kinds() -> _Described:
    from terret.control.schema import KINDS

    return ((kind, "") for kind in KINDS)


@_suggesting
def runtimes() -> _Described:
    from terret.control.registry import runtime_names

    return ((name, "") for name in runtime_names())


@_suggesting
def drafts() -> _Described:
    from terret.base.git import find_repository
    from terret.reviews.documents.drafts import list_drafts

    return ((draft.id, draft.topic) for draft in list_drafts(find_repository(Path.cwd()).root))


def _harness_here() -> "Discovery":
    from terret.base.git import find_repository
    from terret.hub.discovery import discover

    root = find_repository(Path.cwd()).root
    return discover(root, Path.cwd().relative_to(root))


@_suggesting
def personas() -> _Described:
    return ((persona.name, persona.description) for persona in _harness_here().personas)


@_suggesting
def offered_skills() -> _Described:
    return dict([*_installed_skills(), *((skill.name, skill.description) for skill in _harness_here().skills)]).items()


@_suggesting
def tasks() -> _Described:
    from terret.base.git import find_repository
    from terret.tasks.project import open_tasks

    with open_tasks(find_repository(Path.cwd())) as graph:
        return [(task.id, task.title) for task in graph.list()]


@_suggesting
def jobs() -> _Described:
    from itertools import islice

    from terret.jobs.store import list_jobs

    return ((row["id"], row["command"]) for row in (job.to_json() for job in islice(list_jobs(Path.cwd()), _NEWEST)))


def _installed_skills() -> _Described:
    from terret.skills.shelf import shelves_at
    from terret.skills.status import statuses

    return ((status.record.name, status.state) for status in statuses(shelves_at(Path.cwd())))


skills = _suggesting(_installed_skills)


@_suggesting
def contexts() -> _Described:
    from terret.base.git import find_repository
    from terret.context.catalogue import list_contexts

    return ((offer.name, offer.source) for offer in list_contexts(find_repository(Path.cwd())))


@_suggesting
def settings() -> _Described:
    from terret.base.settings import KEYS

    return ((key, "") for key in KEYS)
