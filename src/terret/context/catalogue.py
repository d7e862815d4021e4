"""Finding contexts: the built-in ones, each collector alone, and a project's own."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from terret.base.digests import digest_bytes, digest_json
from terret.base.errors import RefusedError, TerretError
from terret.base.files import crosses_link
from terret.base.git import Repository, find_repository
from terret.base.text import decode_text
from terret.context.definitions import (
    COLLECTORS,
    MANIFEST,
    NAME,
    PLAIN_TEMPLATE,
    TEMPLATE,
    Definition,
    Output,
    parse_definition,
)
from terret.context.listing import read_file

APPROVAL = "context"
PROJECT_FOLDER = "_agents/contexts"
_SHIPPED = Path(__file__).with_name("shipped")
_MAX_FILES = 100


@dataclass(frozen=True)
class ProjectContext:
    definition: Definition
    files: dict[str, bytes]
    """All that its folder holds, as a script may be among them."""
    digest: str
    """Of those files and the project's place, since a command can run any of the project's scripts."""

    @property
    def needs_approval(self) -> bool:
        from terret.base.approvals import approved

        runs = self.definition.template != PLAIN_TEMPLATE or self.definition.runs_command
        return runs and self.digest not in approved(APPROVAL)


@dataclass(frozen=True)
class Offer:
    name: str
    source: str
    """`built-in`, `collector` or `project`."""
    definition: Definition | None
    problem: str | None = None
    """Why it cannot be used now, and what to do."""

    def as_json(self) -> dict[str, Any]:
        found = self.definition
        return {
            "name": self.name,
            "source": self.source,
            "version": found and found.version,
            "description": found and found.description,
            "inputs": found and dict(found.inputs),
            "output": found and [output.name for output in found.output],
            "limits": found and dict(found.limits),
            "activation": found and found.activation,
            "problem": self.problem,
        }


def find_context(repository: Repository, name: str) -> Definition:
    """Raises TerretError if there is none, or if it is a project's that still needs approval."""
    if name in _shipped_names():
        return _shipped(name)
    if name in COLLECTORS:
        return _alone(name)
    if name not in (own := _project_names(repository)):
        names = ", ".join([*_shipped_names(), *own])
        advice = f"Choose one of: {names}. `terret context --list` also shows the collectors."
        raise TerretError("unknown-context", f"There is no context named {name!r}.", advice)
    context = read_project_context(repository, name)
    if context.needs_approval:
        raise _unapproved(name)
    return context.definition


def list_contexts(repository: Repository) -> list[Offer]:
    """A project's context that cannot be used is listed with its problem."""
    offers = [Offer(name, "built-in", _shipped(name)) for name in _shipped_names()]
    for name in _project_names(repository):
        try:
            context = read_project_context(repository, name)
        except TerretError as error:
            offers.append(Offer(name, "project", None, f"{error.message} {error.next}"))
        else:
            refusal = _unapproved(name)
            problem = f"{refusal.message} {refusal.next}" if context.needs_approval else None
            offers.append(Offer(name, "project", context.definition, problem))
    return offers + [Offer(name, "collector", _alone(name)) for name in COLLECTORS if name not in _shipped_names()]


def context_at(path: Path) -> ProjectContext | None:
    """The project's context that `path` is, or is a file of."""
    whole = Path(os.path.abspath(path))
    for folder in (whole, *whole.parents):
        if folder.parent.match(PROJECT_FOLDER) and folder.is_dir():
            top = folder.parents[2]
            if (repository := find_repository(top)).root == top.resolve():
                return read_project_context(repository, folder.name)
    return None


def read_project_context(repository: Repository, name: str) -> ProjectContext:
    folder = f"{PROJECT_FOLDER}/{name}"
    if name in COLLECTORS or name in _shipped_names() or not NAME.fullmatch(name):
        advice = "Rename the folder: lower-case words and hyphens, and no built-in name."
        raise TerretError("bad-context", f"{folder} has a name that is taken or not valid.", advice)
    files = _read_folder(repository.root, folder)
    if MANIFEST not in files:
        raise TerretError("bad-context", f"{folder} has no {MANIFEST}.", "Add one. docs/context.md has an example.")
    texts = {file: decode_text(files[file], f"{folder}/{file}") for file in (MANIFEST, TEMPLATE) if file in files}
    definition = parse_definition(texts[MANIFEST], texts.get(TEMPLATE), name, folder)
    digests = {file: digest_bytes(data) for file, data in files.items()}
    return ProjectContext(definition, files, digest_json([str(repository.main_root), name, digests]))


def _read_folder(root: Path, folder: str) -> dict[str, bytes]:
    advice = f"Keep at most {_MAX_FILES} small, regular files there, and no links."
    if crosses_link(root, folder):
        raise TerretError("bad-context", f"{folder} is behind a link.", advice)
    files = {}
    for parent, folders, names in os.walk(root / folder):
        for name in [*names, *(inner for inner in folders if os.path.islink(os.path.join(parent, inner)))]:
            path = Path(parent, name).relative_to(root).as_posix()
            try:
                files[path.removeprefix(f"{folder}/")] = read_file(root, path)
            except OSError as error:
                raise TerretError("bad-context", f"{path} cannot be read: {error.strerror}.", advice) from None
            if len(files) > _MAX_FILES:
                raise TerretError("bad-context", f"{folder} holds too many files.", advice)
    return dict(sorted(files.items()))


def _unapproved(name: str) -> RefusedError:
    return RefusedError(
        "approval-needed",
        f"The context {name} has a command or a template that you have not approved in its present form.",
        f"Read it, then run `terret approve {PROJECT_FOLDER}/{name}`.",
    )


def _project_names(repository: Repository) -> list[str]:
    folder = repository.root / PROJECT_FOLDER
    if crosses_link(repository.root, PROJECT_FOLDER) or not folder.is_dir():
        return []
    return sorted(entry.name for entry in folder.iterdir() if entry.is_dir())


def _shipped_names() -> list[str]:
    return sorted(os.listdir(_SHIPPED))


def _shipped(name: str) -> Definition:
    manifest, template = ((_SHIPPED / name / file).read_text(encoding="utf-8") for file in (MANIFEST, TEMPLATE))
    return parse_definition(manifest, template, name)


def _alone(name: str) -> Definition:
    return Definition(name, 1, COLLECTORS[name], (Output(name),))
