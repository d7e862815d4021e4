"""Resolving a `.harness` file to one frozen revision, whose id covers all that a run takes from it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from terret.base.digests import digest_json
from terret.base.errors import RunError, TerretError
from terret.language.compiler import compile_file
from terret.language.diagnostics import did_you_mean
from terret.language.ir import Bundle, Deployment, Role, Skill, Workflow
from terret.skills.locks import SourceLock, lock_source

# Part of every id. A change to the fields below, or to those of the canonical form, changes ids and needs a new number.
_FORMAT = "terret.revision.v1"
_MAX_ERRORS_SHOWN = 10


@dataclass(frozen=True, kw_only=True)
class Revision:
    """One harness, with the adapter of its deployment and a lock on each skill source that it uses."""

    harness: str
    deployment: str | None
    adapter: str | None
    """None, as is `deployment`, for a harness that has no deployment."""
    workflow: Workflow
    roles: tuple[Role, ...]
    skills: tuple[Skill, ...]
    source_locks: tuple[SourceLock, ...]

    @cached_property
    def id(self) -> str:
        """The digest of all the fields."""
        return digest_json({"format": _FORMAT, **asdict(self)})

    def of_role(self, role: Role) -> "Revision":
        """A session of one role of a state machine, with that role's skills under the same locks."""
        return replace(
            self,
            workflow=Workflow(self.workflow.name, "session", role.name),
            roles=(role,),
            skills=tuple(skill for skill in self.skills if skill.name in role.skills),
            source_locks=tuple(lock for lock in self.source_locks if lock.skill in role.skills),
        )


def resolve_harness(
    file: Path | str,
    *,
    deployment: str | None = None,
    harness: str | None = None,
    source_root: Path | str | None = None,
) -> Revision:
    """Compiles `file`, selects by `deployment` or `harness` if it offers a choice, and locks the skills in use.

    Sources are relative to `source_root`, which has no default. Every failure is a RunError of category `harness`.
    """
    bundle = compile_bundle(Path(file))
    name, deployed = _select(bundle, str(file), deployment, harness)
    selected = next(candidate for candidate in bundle.harnesses if candidate.name == name)
    return Revision(
        harness=name,
        deployment=deployed.name if deployed else None,
        adapter=deployed.adapter if deployed else None,
        workflow=selected.workflow,
        roles=selected.roles,
        skills=selected.skills,
        source_locks=tuple(
            lock_source(skill.name, skill.source, source_root) for skill in selected.skills if skill.source
        ),
    )


def compile_bundle(file: Path) -> Bundle:
    try:
        compilation = compile_file(file)
    except TerretError as failure:
        raise RunError("harness", failure.message, failure.next) from None
    if compilation.bundle:
        return compilation.bundle
    errors = [found.describe(str(file)) for found in compilation.diagnostics if found.severity == "error"]
    if len(errors) > _MAX_ERRORS_SHOWN:
        errors[_MAX_ERRORS_SHOWN:] = [f"and {len(errors) - _MAX_ERRORS_SHOWN} more"]
    raise RunError("harness", "\n".join(errors), f"Correct the file; `terret compile {file}` checks it.")


def _select(bundle: Bundle, file: str, deployment: str | None, harness: str | None) -> tuple[str, Deployment | None]:
    harnesses = [candidate.name for candidate in bundle.harnesses]
    if not harnesses:
        raise RunError("harness", f"{file} declares no harness.", "Add one with `harness NAME { ... }`.")
    if harness is not None and harness not in harnesses:
        _unknown(file, "harness", harness, harnesses)
    offered = {d.name: d for d in bundle.deployments if harness in (None, d.harness)}
    owner = file if harness is None else f"Harness `{harness}` of {file}"
    if deployment is not None:
        if deployment not in offered:
            _unknown(owner, "deployment", deployment, list(offered))
        return offered[deployment].harness, offered[deployment]
    if len(offered) > 1:
        message = f"{owner} has several deployments: {', '.join(offered)}."
        raise RunError("harness", message, "Name one with --deployment.")
    if only := next(iter(offered.values()), None):
        return only.harness, only
    if harness is None and len(harnesses) > 1:
        message = f"{file} has no deployment, and several harnesses: {', '.join(harnesses)}."
        raise RunError("harness", message, "Declare a `deployment` for the one to run.")
    return harness or harnesses[0], None


def _unknown(owner: str, kind: str, name: str, known: Sequence[str]) -> NoReturn:
    advice = f"Choose from: {', '.join(known)}." if known else f"Declare it, or name no {kind}."
    raise RunError("harness", f"{owner} has no {kind} `{name}`.{did_you_mean(name, known)}", advice)
