"""`terret run --dry-run`."""

from typing import Any

from terret.cli.output import one_line, print_json, say
from terret.runs.placement import foresee
from terret.runs.preview import Accounting, Limits, Preview
from terret.runs.request import RunRequest


def show_preview(options: dict[str, Any], as_json: bool, on_cluster: bool) -> int:
    preview = foresee(RunRequest(**options), on_cluster)
    if as_json:
        print_json(preview)
    elif preview["roles"]:
        say(preview["outcome"])
        for name, role in preview["roles"].items():
            say(f"\nRole {name}:")
            _print_preview(role)
    else:
        _print_preview(preview)
    return 0 if preview["eligible"] else 1


def _print_preview(preview: Preview) -> None:
    resolved, support, digest = preview["resolved"], preview["support"], preview["digest"] or ""
    readiness = "ready" if preview["ready"] else "not ready"
    facts = [
        (
            "runtime",
            resolved["runtime"] and f"{resolved['runtime']} ({resolved['contract']}, {readiness}) {digest[:19]}",
        ),
        ("support", support["owner"] and f"{support['owner']}; conformance: {support['conformance']}"),
        ("model", resolved["model"]),
        ("agent", resolved["agent"]),
        ("policy", resolved["policy"] or "none"),
        ("persona", resolved["persona"]),
        *(_limit_facts(limits) if (limits := preview["limits"]) else ()),
        ("usage", (accounting := preview["accounting"]) and _accounting_text(accounting)),
        *(("warning", warning) for warning in preview["warnings"]),
    ]
    say(one_line(preview["outcome"]))
    for label, value in facts:
        if value:
            say(f"  {label:<9} {one_line(value).rstrip()}")
    if failure := preview["failure"]:
        say(f"\n{failure['category']}: {failure['message']}\nNext: {failure['next']}")


def _limit_facts(limits: Limits) -> list[tuple[str, str]]:
    tools = "all" if limits["tools"] is None else f"{', '.join(limits['tools']) or 'none'} (claimed by the runtime)"
    cost, tokens = limits["maxCostUsd"], limits["maxTokens"]
    budget = [cost and f"${cost:g}", tokens and f"{tokens:,} tokens", f"{limits['timeoutSeconds']:g} seconds"]
    return [
        ("tools", tools + "; read-only (enforced)" * limits["readOnly"]),
        ("hosts", ", ".join(limits["hosts"]) or "none"),
        ("budget", ", ".join(part for part in budget if part)),
    ]


def _accounting_text(accounting: Accounting) -> str:
    if accounting["state"] == "unmetered-exception":
        return f"unmetered, by the policy's exception: {accounting['reason']}"
    return (
        f"metered where it can be; the policy excuses gaps: {accounting['reason']}"
        if accounting["reason"]
        else "metered"
    )
