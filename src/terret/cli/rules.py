"""`terret rules`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from terret.base.errors import RefusedError
from terret.base.text import MAX_INPUT_BYTES, input_name, read_input
from terret.cli import suggestions
from terret.cli.agent_options import agent_options
from terret.cli.output import confirm, has_terminal, json_option, note, one_line, print_json, say, warn, yes_option
from terret.cli.running import cancel_on_signals

if TYPE_CHECKING:
    from terret.reviews.rules.proposal import Proposal
    from terret.runs.store import Run


@click.group("rules")
def command() -> None:
    """Turn review feedback into rules for AGENTS.md."""


@command.command()
@click.argument("file", metavar="FEEDBACK_FILE", type=click.Path(allow_dash=True))
@agent_options
@yes_option
@json_option
def propose(file: str, yes: bool, as_json: bool, **choices: Any) -> int:
    """Propose a small patch to the nearest AGENTS.md, for you to accept.

    FEEDBACK_FILE is plain text, SARIF or the JSON of `terret review`, or - for standard input.
    """
    from terret.cli.live import live_output, without_answers
    from terret.reviews.rules.feedback import feedback_text
    from terret.reviews.rules.proposal import Proposal
    from terret.reviews.rules.proposing import ask_for_rules, proposal_of

    if not (feedback := feedback_text(read_input(file, MAX_INPUT_BYTES), input_name(file))):
        return _settle(Proposal(Path.cwd()), None, yes, as_json)
    with cancel_on_signals() as cancel, live_output("Ctrl-C stops") as listener:
        run = ask_for_rules(feedback, Path.cwd(), choices, without_answers(listener), cancel)
    warn(*map(one_line, run.receipt["warnings"]))
    if not (failure := run.receipt["failure"]):
        return _settle(proposal_of(run), run, yes, as_json)
    if as_json:
        print_json(_document(Proposal(Path.cwd()), run, accepted=False))
    else:
        advice = "Try again, or with another model." if "--continue" in failure["next"] else failure["next"]
        say(f"{failure['category']}: {one_line(failure['message'])}\nNext: {advice}")
    return 1


@command.command()
@click.argument("run_id", metavar="ID", shell_complete=suggestions.runs)
@yes_option
@json_option
def accept(run_id: str, yes: bool, as_json: bool) -> int:
    """Accept an earlier proposal.

    ID is that of the run that made it. No model is called.
    """
    from terret.reviews.rules.proposing import proposal_of
    from terret.runs.manage import find_run

    run = find_run(run_id)
    return _settle(proposal_of(run), run, yes, as_json, must_decide=True)


def _settle(proposal: "Proposal", run: "Run | None", yes: bool, as_json: bool, must_decide: bool = False) -> int:
    asks = bool(proposal.after) and (must_decide or yes or has_terminal())
    if not as_json or (asks and not yes):
        _show(proposal, as_json)
    if accepted := asks and confirm("Add these rules?", yes=yes):
        proposal.accept()
    elif asks and must_decide:
        raise RefusedError("declined", "Nothing was written.", "The proposal stays with its run.")
    refused = any(rule.state == "refused" for rule in proposal.rules)
    if as_json:
        print_json(_document(proposal, run, accepted))
    elif accepted:
        note(f"Updated {one_line(', '.join(proposal.after))}.")
    elif proposal.after and run:
        note(f"Nothing is written yet.\nNext: terret rules accept {run.id}")
    else:
        say("No rule could be added." if refused else "There is no rule to add.")
    return int(refused and not proposal.after)


def _show(proposal: "Proposal", on_stderr: bool) -> None:
    for line in proposal.patch().split("\n")[:-1]:
        (note if on_stderr else say)(one_line(line))
    for rule in (rule for rule in proposal.rules if rule.note):
        note(f"{'Warning' if rule.state == 'new' else 'Left out'}: {rule.text}\n  {one_line(rule.note or '')}")


def _document(proposal: "Proposal", run: "Run | None", accepted: bool) -> dict[str, object]:
    rules = [asdict(rule) for rule in proposal.rules]
    return {"rules": rules, "patch": proposal.patch(), "accepted": accepted, "receipt": run and run.receipt}
