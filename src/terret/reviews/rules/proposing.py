"""Asking a read-only agent for rules. Its run keeps the answer, so that the person can accept it later."""

import threading
from pathlib import Path
from typing import Any

from terret.base.errors import TerretError
from terret.base.fences import fence
from terret.base.git import find_repository
from terret.hub.tree import Tree
from terret.reviews.rules.feedback import files_named
from terret.reviews.rules.proposal import Proposal, chains_of, make_proposal
from terret.reviews.schemas import TEXT, list_of
from terret.runs.events import Listener
from terret.runs.pipeline import perform_run
from terret.runs.request import RunRequest
from terret.runs.steering import Brief, Detour, Progress, Steering
from terret.runs.store import Run

_HARNESS = Path(__file__).with_name("propose.harness")
_ROLE = "proposer"
_TASK = "Propose rules from review feedback.\n\n"
_FILES = {"type": "array", "items": {"type": "string"}, "maxItems": 50}
_RULES = list_of(text={**TEXT, "maxLength": 300}, files=_FILES) | {"maxItems": 5}
_INSTRUCTIONS = (
    "Turn review feedback into rules for the repository's AGENTS.md files. Keep only a correction that will come up "
    "again, and that the code would not have taught. A single bug is no rule, nor is what a linter enforces or a rule "
    "already says. No rule at all is a good result. Write each as one line: what to do, and then why. Start a link "
    "with `/`, which is the top of the repository. In its `files`, name the files or folders that it concerns, from "
    "the top. Terret puts it in the nearest AGENTS.md that covers them."
)


def ask_for_rules(
    feedback: str, folder: Path, choices: dict[str, Any], listener: Listener, cancel: threading.Event
) -> Run:
    """`choices` are fields of a RunRequest."""
    tree = Tree(find_repository(folder).root)
    here = folder.resolve().relative_to(tree.root).as_posix()
    chains = chains_of(tree.root, files_named(feedback, tree, here) or [here])
    known = dict.fromkeys(rules for chain in chains for rules in chain)
    prompt = _TASK + fence(feedback, "the feedback")
    task = "\n\n".join([prompt, *(fence(rules.text, f"the rules in {rules.path}") for rules in known)])
    brief = Brief(
        instructions=_INSTRUCTIONS, task=lambda _: task, context="", shows_change=False, fields={"rules": _RULES}
    )
    steering = Steering(briefs={_ROLE: brief}, after_step=_mend_once)
    request = RunRequest(prompt=prompt, folder=folder, harness=_HARNESS, verify="", steering=steering, **choices)
    return perform_run(request, listener, cancel)


def proposal_of(run: Run) -> Proposal:
    result = next((step["result"] for step in reversed(run.receipt["steps"]) if step["role"] == _ROLE), None)
    if not result or "rules" not in result:
        raise TerretError("no-proposal", f"Run {run.id} proposed no rules.", "Run `terret rules propose FILE`.")
    root = Path(run.receipt["repository"])
    folder = Path(run.details["folder"]).relative_to(root).as_posix()
    return make_proposal(root, folder, run.receipt["prompt"].removeprefix(_TASK), result["rules"])


def _mend_once(progress: Progress) -> Detour | None:
    if progress.rounds(_ROLE) > 1:
        return None
    refused = [f"{rule.text}\n  {rule.note}" for rule in proposal_of(progress.run).rules if rule.state == "refused"]
    lead = "Give all your rules again, with these mended or left out:"
    return Detour(_ROLE, "\n".join([lead, *refused])) if refused else None
