"""The rounds between an author and a reviewer.

The draft goes from step to step through Terret's own store, and the run's patch is emptied. So nothing else that the
author changed, such as the reviewer's persona, reaches a later step or the repository.
"""

import threading
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from terret.base.errors import RunError, TerretError
from terret.base.files import write_atomic
from terret.base.terminal import strip_escapes
from terret.base.text import decode_text
from terret.base.wording import counted, some
from terret.context.listing import read_file
from terret.control.registry import find_entry
from terret.hub.documents import document_kind
from terret.hub.personas import Persona
from terret.hub.tree import Tree
from terret.reviews.documents.briefs import briefs
from terret.reviews.documents.conformity import problems_of, stamped
from terret.reviews.documents.drafts import Draft, Remark
from terret.reviews.documents.places import free_path, hub_at
from terret.reviews.schemas import SEVERITIES
from terret.runs.events import Listener
from terret.runs.execute import execute
from terret.runs.execution import Execution
from terret.runs.instructions import persona_text
from terret.runs.manage import discard_run
from terret.runs.pipeline import perform_run
from terret.runs.plan import make_plan
from terret.runs.redaction import redact
from terret.runs.request import RunRequest
from terret.runs.roles import RoleChoice, parse_roles
from terret.runs.steering import Detour, Progress, Result, Steering
from terret.runs.store import Run
from terret.runtimes.entry import Ask

DEFAULT_ROUNDS = 3
_REPAIRS = 2
"""How often in a row the author gets the draft back for what `check` finds. These turns are no rounds."""
_HARNESS = Path(__file__).with_name("critique.harness")
_MAX_NAMED = 10


def work_on(
    draft: Draft,
    feedback: str,
    choices: dict[str, Any],
    rounds: int | None,
    listener: Listener,
    cancel: threading.Event,
) -> Run:
    """Has the draft written or revised, and reviewed. Whatever the ending, its latest text is stored.

    `choices` are fields of a RunRequest. One that is not made is that of the draft's last run.
    """
    if (feedback := feedback.strip().encode(errors="replace").decode()) and feedback not in draft.feedback[-1:]:
        draft.feedback.append(feedback)
    try:
        run = _perform(draft, choices, rounds or DEFAULT_ROUNDS, listener, cancel)
    finally:
        if not draft.text():
            draft.delete()
    if run.receipt["patch"]["state"] == "pending":
        run.receipt["patch"] = discard_run(run.id).receipt["patch"]
    return run


def _perform(draft: Draft, choices: dict[str, Any], rounds: int, listener: Listener, cancel: threading.Event) -> Run:
    hub, found = hub_at(draft.root, draft.folder)
    path = free_path(Tree(draft.root), hub, draft.kind, draft.topic)
    if path != draft.path and (text := draft.text()):
        draft.keep_text(stamped(draft, text, path, "draft"))
    draft.path = path
    loop = _Loop(draft, rounds, _lasting(draft.choices, choices))
    request = RunRequest(
        prompt=f"A {draft.kind}: {draft.topic}",
        folder=draft.root / draft.folder,
        harness=_HARNESS,
        verify="",
        max_steps=rounds * (_REPAIRS + 2) * 2,  # a one-shot adapter may need two steps for a turn
        **(choices | loop.choices),
    )
    draft.save()
    roles = briefs(draft, hub, found)
    if (name := roles["reviewer"].persona) and _needs_shell(request, persona := found.persona(name)):
        instructions = f"{roles['reviewer'].instructions}\n\n{persona_text(persona)}\nYou may read with the shell."
        roles["reviewer"] = replace(roles["reviewer"], persona=None, instructions=instructions)
        loop.warning = f"The reviewer's runtime cannot read without a shell, so {name} got one, on the read-only copy."
    steering = Steering(briefs=roles, after_step=loop.after_step)
    return perform_run(replace(request, steering=steering), listener, cancel, loop.execute)


def _needs_shell(request: RunRequest, persona: Persona) -> bool:
    """Only in the sandbox, where a shell can do no more than read."""
    chosen = parse_roles(request.roles).get("reviewer", RoleChoice()).runtime
    entry = find_entry(chosen or request.runtime or make_plan(request).default_runtime or "")
    tools = persona.standard_tools
    if not (entry and request.sandboxed and "workspace.read" in tools and entry.cannot_honour(Ask(tools=tools))):
        return False
    return not entry.cannot_honour(Ask(tools=(*tools, "process.exec")))


def _lasting(earlier: dict[str, Any], choices: dict[str, Any]) -> dict[str, Any]:
    """Going without the sandbox must be asked for each time."""
    roles = dict.fromkeys(reversed([*earlier.get("roles", ()), *choices.get("roles", ())]))
    made = {key: value for key, value in choices.items() if value is not None and key != "sandboxed"}
    return earlier | made | {"roles": tuple(reversed(roles))}


@dataclass
class _Loop:
    draft: Draft
    rounds: int
    choices: dict[str, Any]
    warning: str | None = None
    repairs: int = 0
    shown: str = ""
    """The text that the last step started from."""

    def execute(self, execution: Execution) -> None:
        draft, files, run = self.draft, execution.run.agent_copy.files, execution.events.run
        if run.id not in draft.runs:
            if execution.ready.permissions.read_only:  # the first step is the author's
                advice = "Use an --agent whose policy allows workspace.write, or change the default Policy."
                raise RunError("policy-denied", "The author may not write files, and so no draft.", advice)
            draft.runs.append(run.id)
            draft.choices = self.choices
            draft.save()
        if self.warning:
            run.warn(self.warning)
        self.shown = draft.text()
        (files / draft.path).parent.mkdir(parents=True, exist_ok=True)
        if self.shown:
            write_atomic(files / draft.path, self.shown)
        try:
            execute(execution)
        finally:
            if not execution.ready.permissions.read_only:
                self._take(execution.run, draft.path)

    def _take(self, run: Run, path: str) -> None:
        try:
            text = strip_escapes(decode_text(read_file(run.agent_copy.files, path), path)).strip()
        except (OSError, TerretError):
            return
        if text and text != self.shown.strip():
            self.draft.keep_text(stamped(self.draft, redact(text, run.secrets), self.draft.path, "draft"))

    def after_step(self, progress: Progress) -> Detour | None:
        role, result = progress.results[-1]
        if role == "reviewer":
            return self._after_review(redact(result, progress.run.secrets), progress.rounds(role))
        run, draft = progress.run, self.draft
        others = [path for path in run.receipt["changedFiles"] if path != draft.path]
        misnamed = [path for path in others if document_kind(path) == draft.kind and not (draft.root / path).exists()]
        if len(misnamed) == 1 and draft.text() == self.shown:
            self._take(run, misnamed[0])
            others.remove(misnamed[0])
        if others:
            run.warn(f"The author's other changes were dropped: {some(others, _MAX_NAMED)}.")
        run.patch.write_bytes(b"")
        if result["status"] == "blocked":
            raise RunError("verification", f"The author gave up: {result['summary']}", "Give it what it lacks.")
        return self._after_writing()

    def _after_writing(self) -> Detour | None:
        text = self.draft.text()
        problems = problems_of(self.draft, text.replace("terret-ignore", "terret ignore"), self.draft.path)
        self.repairs = self.repairs + 1 if problems else 0
        if self.repairs > _REPAIRS:
            message = f"The draft does not pass `terret check --strict`: {' '.join(problems[:_MAX_NAMED])}"
            raise RunError("verification", message, "Mend it, or have it revised.")
        return Detour("author", "\n".join(["`terret check` refuses the draft:", *problems])) if problems else None

    def _after_review(self, result: Result, rounds: int) -> Detour:
        """The findings decide, so a reviewer cannot name a blocker and wave it through."""
        findings = [cast(Remark, {key: each[key] for key in Remark.__annotations__}) for each in result["findings"]]
        findings.sort(key=lambda finding: SEVERITIES.index(finding["severity"]))
        self.draft.keep_review(findings, self.shown)
        if (count := len(self.draft.blockers)) and rounds >= self.rounds:
            left = f"{count} blockers are" if count > 1 else "A blocker is"
            message = f"{left} still open after {counted(rounds, 'round')}."
            raise RunError("budget", message, "Give it more rounds, with your feedback if you have any.")
        return Detour("author" if count else None)
