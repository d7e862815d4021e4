"""A draft's way past the person: showing it, asking, and saying what came of it."""

import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from terret.base.errors import RefusedError, TerretError
from terret.base.wording import counted
from terret.cli.output import confirm, has_terminal, note, one_line, print_json, say, warn
from terret.cli.running import cancel_on_signals
from terret.reviews.documents.drafts import Draft, own_draft
from terret.reviews.documents.plan_tasks import load_plan
from terret.reviews.documents.saving import final_form, save
from terret.tasks import conditions

if TYPE_CHECKING:
    from terret.runs.store import Run

Print = Callable[[str], None]


class Dialogue:
    def __init__(
        self, *, yes: bool, as_json: bool, tasks: bool = False, rounds: int | None = None, **choices: Any
    ) -> None:
        self._yes, self._as_json, self._tasks, self._rounds, self._choices = yes, as_json, tasks, rounds, choices
        self._asks = not yes and has_terminal()
        self._print = note if as_json else say

    def write(self, draft_id: str, feedback: str = "") -> int:
        """A draft that only waits for approval is no failure."""
        with own_draft(draft_id) as draft:
            self._refuse_tasks_of_design(draft)
            while not (run := self._work(draft, feedback)).receipt["failure"] and (self._yes or self._asks):
                path, text = final_form(draft)
                self._show(draft, text)
                if (answer := "y" if self._yes else _decision(path)) == "y":
                    return self._save(draft, path, text, run)
                if answer == "n":
                    return self._keep(draft, run)
                feedback = click.prompt("What should change", err=True)
            self._show(draft, "")
            return self._keep(draft, run)

    def approve(self, draft_id: str, force: bool) -> int:
        with own_draft(draft_id) as draft:
            self._refuse_tasks_of_design(draft)
            path, text = final_form(draft, force=force)
            self._show(draft, text)
            if not confirm(f"Approve it, and save it as {one_line(path)}?", yes=self._yes):
                raise RefusedError("declined", "The draft is kept.", f"Run `terret doc revise {draft.id} FEEDBACK`.")
            return self._save(draft, path, text, None)

    def _refuse_tasks_of_design(self, draft: Draft) -> None:
        if self._tasks and draft.kind != "plan":
            raise TerretError("usage", "A design has no milestones.", "Leave out --tasks.")

    def _work(self, draft: Draft, feedback: str) -> "Run":
        from terret.cli.live import live_output, without_answers
        from terret.cli.receipt_text import usage_text
        from terret.reviews.documents.loop import work_on

        with cancel_on_signals() as cancel, live_output() as listener:
            run = work_on(draft, feedback, self._choices, self._rounds, without_answers(listener), cancel)
        warn(*map(one_line, run.receipt["warnings"]))
        if run.receipt["steps"]:
            note(f"Run {run.id}: {usage_text(run.receipt['usage'])}")
        return run

    def _show(self, draft: Draft, text: str) -> None:
        if self._asks and text:
            note()
            print_text(text, note)
        if self._asks or not self._as_json:
            print_findings(draft, note if self._asks else say)

    def _save(self, draft: Draft, path: str, text: str, run: "Run | None") -> int:
        document = draft.to_json() | {"state": "approved", "path": path, "file": str(draft.root / path)}
        save(draft, path, text)
        self._print(f"Saved {one_line(path)}")
        loads = self._tasks or (
            draft.kind == "plan" and self._asks and confirm("Load its milestones as tasks?", yes=False)
        )
        loaded = load_tasks(draft.root / path, as_json=self._as_json, may_ask=self._asks) if loads else None
        if self._as_json:
            print_json(document | {"receipt": run and run.receipt, "milestones": loaded})
        elif draft.kind == "design":
            say(f"Next: terret doc plan TOPIC --design {Path(path).name}")
        elif not loaded:
            say(f"Next: terret doc tasks {shlex.quote(os.path.relpath(draft.root / path))}")
        return 0

    def _keep(self, draft: Draft, run: "Run") -> int:
        failure, kept = run.receipt["failure"], bool(draft.text())
        if self._as_json:
            gone = {} if kept else {"id": None, "state": "empty", "file": None}
            print_json(draft.to_json() | gone | {"receipt": run.receipt, "milestones": None})
            return int(bool(failure))
        if failure:
            say(f"\n{failure['category']}: {one_line(failure['message'])}")
            if "--continue" not in failure["next"]:
                say(failure["next"])
        if kept:
            print_next(draft, say)
        else:
            say("No draft was written.")
        return int(bool(failure))


def print_text(text: str, show: Print) -> None:
    """As written, since rendered Markdown would hide comments from the person who approves them."""
    show("\n".join(map(one_line, text.rstrip("\n").split("\n"))))


def print_findings(draft: Draft, show: Print) -> None:
    if draft.reviewed:
        show("\nFindings of the last review:" if draft.findings else "\nThe last review found nothing.")
    for finding in draft.findings:
        place = f"{finding['severity']} ({finding['dimension']}), {finding['section']}"
        show("  " + one_line(" ".join(f"{place}: {finding['message']}".split())))


def print_next(draft: Draft, show: Print) -> None:
    state = draft.state()
    show(f"\nDraft {draft.id} is kept ({state}): {draft.file}")
    show(f'Next: terret doc revise {draft.id} "FEEDBACK"')
    show(f"      terret doc approve {draft.id}{' --force' * (state != 'ready')}")


def load_tasks(plan: Path, *, as_json: bool, may_ask: bool) -> dict[str, Any]:
    """A model wrote the conditions, so only a person who has them before their eyes can approve them."""
    loaded, show = load_plan(plan), note if as_json else say
    repository = loaded.repository
    warn(*map(one_line, loaded.warnings))
    if not as_json:
        for task in loaded.tasks:
            state = "ready" if task.ready else "waiting" if task.status == "open" else task.status
            say(f"{task.id}  {state:<7}  {one_line(task.title)}")
        say(f"The plan has {counted(len(loaded.tasks), 'milestone')}. Added {counted(loaded.added, 'task')}.")
    commands = dict.fromkeys(task.done_when for task in loaded.tasks if task.status != "closed")
    waiting = [command for command in commands if command and not conditions.is_approved(repository, command)]
    if waiting and may_ask and has_terminal():
        note("\n`terret task done` runs these conditions with your rights, outside any sandbox:")
        note("\n".join(f"  {one_line(command)}" for command in waiting))
        if confirm("Approve them?", yes=False):
            waiting = [command for command in waiting if not conditions.approve(repository, command)]
    if waiting:
        show("Their conditions are not approved for this machine: `terret task done` shows each, and asks.")
    if not as_json and (ready := next((task for task in loaded.tasks if task.ready), None)):
        say(f"Next: terret run --task {ready.id}")
    tasks = [task.to_json() for task in loaded.tasks]
    return {"tasks": tasks, "added": loaded.added, "unapproved": waiting, "warnings": loaded.warnings}


def _decision(path: str) -> str:
    """`y`, `n` or `r`. Ctrl-C is a no."""
    answers = click.Choice(["y", "yes", "n", "no", "r", "revise"], case_sensitive=False)
    question = f"\nApprove it, and save it as {one_line(path)}? [y]es, [n]ot now, [r]evise"
    try:
        return str(click.prompt(question, type=answers, default="n", show_choices=False, err=True))[0]
    except click.Abort:
        return "n"
