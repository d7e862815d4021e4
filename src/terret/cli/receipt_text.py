"""A receipt as people read it."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Final

import click

from terret.backends.patch import read_changes
from terret.base.wording import counted, some
from terret.cli.output import colour_allowed, one_line, say
from terret.runs.receipt import Browsing, Receipt, Step
from terret.runs.store import Run

_MAX_FILES_SHOWN = 40
_MAX_STEP_FILES = 10
_MAX_STEP_CHARACTERS = 300
_MAX_EVIDENCE_SHOWN = 5
_NOTE_COUNTS: Final = ("given", "added", "forgotten", "evicted")
_COLOURS = {"Succeeded": "green", "Failed": "red", "Cancelled": "yellow"}


def print_run(run: Run, *, with_task: bool, with_result: bool) -> None:
    receipt = run.receipt
    if with_task:
        say(f"Task: {receipt['prompt']}")
    _print_steps(receipt["steps"])
    if with_result and receipt["result"]:
        say(f"\n{receipt['result']}")
    _print_changes(run)
    say()
    phase = click.style(receipt["phase"], fg=_COLOURS.get(receipt["phase"]), bold=True)
    click.echo(f"{phase}  {run.session or run.id}{_duration(receipt)}", color=colour_allowed())
    for label, value in _facts(receipt):
        if value:
            say(f"  {label:<9} {one_line(value)}")
    for warning in receipt["warnings"]:
        say(f"  {'warning':<9} {one_line(warning)}")
    if (check := receipt["verification"]) and not check["passed"] and check["tail"]:
        say("\n" + "\n".join(f"  | {line}" for line in check["tail"].splitlines()))
    say()
    if failure := receipt["failure"]:
        say(f"{failure['category']}: {failure['message']}")
        for line in str(failure.get("detail") or "").splitlines():
            say(f"  | {line}")
        say("Next: " + failure["next"].replace("`terret run --continue`", f"`terret run --continue {run.id} PROMPT`"))
    _print_next(run)


def usage_text(usage: Mapping[str, Any]) -> str:
    if usage["state"] == "unmetered-exception":
        return f"not metered ({usage['reason']})"
    if usage["inputTokens"] is None or usage["outputTokens"] is None:
        return "usage unknown"
    cached = f" ({usage['cachedTokens']:,} cached)" if usage["cachedTokens"] else ""
    cost = "no price" if usage["costUsd"] is None else f"${usage['costUsd']:.4f}"
    return f"{usage['inputTokens']:,} tokens in{cached}, {usage['outputTokens']:,} out, {cost}"


def _print_steps(steps: Sequence[Step]) -> None:
    for number, step in enumerate(steps, 1):
        resolved, result = step["resolved"], step["result"]
        doubt = ", needs more context" * bool(result and result["needsMoreContext"])
        ending = f"{result['status']} (confidence {result['confidence']:g}{doubt})" if result else step["phase"]
        say("\n" * (number == 1) + f"Step {number}  {step['role']}: {ending}")
        lines = [f"{resolved['runtime']} on {resolved['model']}"]
        if step["recorded"]["digest"]:
            lines.append(f"{usage_text(step['usage'])}; enforced: {', '.join(step['enforced']) or 'nothing'}")
        if changed := step["changedFiles"]:
            lines.append(f"changed {some(changed, _MAX_STEP_FILES)}")
        if result:
            lines += [result["summary"], *_evidence(result["evidence"])]
        for line in lines:
            text = one_line(" ".join(line.split()))
            say(f"  {text[:_MAX_STEP_CHARACTERS]}{'…' * (len(text) > _MAX_STEP_CHARACTERS)}")


def _evidence(items: Sequence[Mapping[str, Any]]) -> list[str]:
    lines = [f"- {item['file']}:{item['line']} {item['reason']}" for item in items[:_MAX_EVIDENCE_SHOWN]]
    rest = len(items) - _MAX_EVIDENCE_SHOWN
    return [*lines, f" and {rest:,} more"] if rest > 0 else lines


def _print_changes(run: Run) -> None:
    receipt = run.receipt
    if not receipt["changedFiles"]:
        return
    changes = {change.path: change for change in read_changes(run.patch)} if run.patch.exists() else {}
    reasons = {change["path"]: change["reason"] for change in receipt["patch"]["sensitive"]}
    say(f"\nChanged files ({'not applied' if receipt['patch']['state'] == 'pending' else receipt['patch']['state']}):")
    for path in receipt["changedFiles"][:_MAX_FILES_SHOWN]:
        change = changes.get(path)
        size = f"  +{change.added} -{change.removed}" if change and (change.added or change.removed) else ""
        reason = f"  ! {reasons[path]}" if path in reasons else ""
        say(f"  {change.status[0].upper() if change else ' '} {one_line(path)}{size}{reason}")
    if (rest := len(receipt["changedFiles"]) - _MAX_FILES_SHOWN) > 0:
        say(f"  and {rest:,} more")


def _facts(receipt: Receipt) -> list[tuple[str, str | None]]:
    resolved, check, digest = receipt["resolved"], receipt["verification"], receipt["recorded"]["digest"]
    started = digest or next((step["recorded"]["digest"] for step in receipt["steps"]), None)
    models = ", ".join(dict.fromkeys(step["resolved"]["model"] for step in receipt["steps"])) or resolved["model"]
    return [
        ("runtime", resolved["runtime"] and f"{resolved['runtime']} {(digest or '')[:19]}"),
        ("model", models + (" (scripted: no real model was called)" if resolved["scripted"] else "")),
        ("agent", resolved["agent"]),
        ("policy", resolved["policy"]),
        ("task", receipt["task"]),
        ("tasks", f"changed {', '.join(receipt['changedTasks'][:10])}" if receipt["changedTasks"] else None),
        (
            "context",
            (sent := receipt["context"])
            and f"{sent['estimatedTokens']:,} tokens on {counted(len(sent['files']), 'file')}",
        ),
        ("memory", (use := receipt.get("memory")) and ", ".join(f"{use[n]} {n}" for n in _NOTE_COUNTS)),
        ("persona", resolved["persona"]),
        ("harness", resolved["revision"] and resolved["revision"][:19]),
        ("servers", ", ".join(resolved["mcpServers"])),
        ("skills", ", ".join(f"{skill['name']} ({skill['state']})" for skill in receipt["observed"]["skills"])),
        ("enforced", started and (", ".join(receipt["enforced"]) or "nothing")),
        ("claimed", ", ".join(receipt["claimed"])),
        ("reached", ", ".join(line["host"] for line in receipt["egress"]["reached"][:10])),
        ("refused", ", ".join(f"{line['host']} ({line['reason']})" for line in receipt["egress"]["refused"][:10])),
        ("browser", _browsing_text(receipt["browser"]) if "browser" in receipt else None),
        ("usage", started and usage_text(receipt["usage"])),
        ("check", f"{'passed' if check['passed'] else 'failed'}: {check['command']}" if check else started and "none"),
    ]


def _browsing_text(browsing: Browsing) -> str:
    parts = [counted(sum(browsing["calls"].values()), "call")]
    parts += [f"{browsing['notDone']:,} not done"] * bool(browsing["notDone"])
    parts += [f"used {origin}" for origin in browsing["origins"][:10]]
    withheld = [card for card in browsing["cards"] if card["answer"] != "allowed"]
    parts += [f"{card['answer'] or 'no answer'} for {card['origin'] or 'a script'}" for card in withheld[:10]]
    return ", ".join(parts)


def _duration(receipt: Receipt) -> str:
    if receipt["finishedAt"] is None:
        return ""
    seconds = (
        datetime.fromisoformat(receipt["finishedAt"]) - datetime.fromisoformat(receipt["startedAt"])
    ).total_seconds()
    return f"  {seconds:.1f} s"


def _print_next(run: Run) -> None:
    state, failed = run.receipt["patch"]["state"], run.receipt["failure"] is not None
    if run.session:
        say(f"Next: terret chat {run.session}\n      terret runs diff {run.session}")
    elif not run.finished:
        say(f"Next: terret runs cancel {run.id}")
    elif state == "pending" and failed:
        say(f"The work so far is kept: terret runs diff {run.id}")
    elif state == "pending":
        say(f"Next: terret runs diff {run.id}\n      terret runs apply {run.id}")
    elif state == "applied":
        say(f"The patch is applied to {run.receipt['repository']}.")
    elif state == "none" and not failed:
        say(f"No file changed. To go on: terret run --continue {run.id} PROMPT")
