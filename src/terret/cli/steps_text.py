"""The steps of a workflow as people read them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from terret.cli.output import one_line, say
from terret.runs.receipt import Step

_MAX_FILES_SHOWN = 10
_MAX_EVIDENCE_SHOWN = 5
_MAX_CHARACTERS = 300


def print_steps(steps: Sequence[Step], usage_text: Callable[[Mapping[str, Any]], str]) -> None:
    for number, step in enumerate(steps, 1):
        resolved, result = step["resolved"], step["result"]
        doubt = ", needs more context" * bool(result and result["needsMoreContext"])
        ending = f"{result['status']} (confidence {result['confidence']:g}{doubt})" if result else step["phase"]
        say("\n" * (number == 1) + f"Step {number}  {step['role']}: {ending}")
        lines = [f"{resolved['runtime']} on {resolved['model']}"]
        if step["recorded"]["digest"]:
            lines.append(f"{usage_text(step['usage'])}; enforced: {', '.join(step['enforced']) or 'nothing'}")
        if changed := step["changedFiles"]:
            lines.append(f"changed {', '.join(changed[:_MAX_FILES_SHOWN])}{_rest(changed, _MAX_FILES_SHOWN)}")
        if result:
            lines += [result["summary"], *_evidence(result["evidence"])]
        for line in lines:
            text = one_line(" ".join(line.split()))
            say(f"  {text[:_MAX_CHARACTERS]}{'…' * (len(text) > _MAX_CHARACTERS)}")


def _evidence(items: Sequence[Mapping[str, Any]]) -> list[str]:
    lines = [f"- {item['file']}:{item['line']} {item['reason']}" for item in items[:_MAX_EVIDENCE_SHOWN]]
    return [*lines, *filter(None, [_rest(items, _MAX_EVIDENCE_SHOWN)])]


def _rest(items: Sequence[object], shown: int) -> str:
    return f" and {len(items) - shown:,} more" if len(items) > shown else ""
