"""The six checks. One run shows a turn, a tool call, a skill and metering; a second resumes it and is cancelled."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from terret.runs.conformance.bench import SKILL, Bench
from terret.runs.store import Run, runs_folder, unfinished_runs
from terret.runtimes.conformance import CHECKS, Check
from terret.runtimes.registered import ACP, SESSION, Registered

_ANSWER = "TERRET-TURN-OK"
_MADE, _BUSY = "made.txt", "busy.txt"
_FOR_EVER = 3600
_NO_KNOWN_TOOL = "offers no known tool"


def perform_checks(runtime: Registered, folder: Path) -> list[Check]:
    bench = Bench(runtime.name, folder)
    bench.create()
    checks = _session_checks(bench) if runtime.entry.contract == SESSION else _run_checks(runtime, bench)
    found = {check.name: replace(check, detail=" ".join(check.detail.split())[:500]) for check in checks}
    if found["turn"].status == "failed":
        return [found["turn"], *(Check(name, "failed", "not tried, as the turn failed") for name in CHECKS[1:])]
    return [found.get(name, _void(name, "it makes no model call")) for name in CHECKS]


def _session_checks(bench: Bench) -> Iterator[Check]:
    from terret.runs.sessions.conformance import check_session

    yield from (_void(name, "the checks of a session adapter do not try it") for name in ("toolCall", "skills"))
    for name, (passed, detail) in check_session(bench.runtime, bench.repository).items():
        yield Check(name, "passed" if passed else "failed", detail)


def _run_checks(runtime: Registered, bench: Bench) -> Iterator[Check]:
    first, has_shell = _first_run(bench)
    receipt, is_acp = first.receipt, runtime.entry.contract == ACP
    # A run fails if its skill is dropped, but that is the fault of one check alone.
    answered = _ANSWER in receipt["result"] and (not receipt["failure"] or receipt["failure"]["category"] == "harness")
    if not is_acp and receipt["phase"] == "Succeeded" and not receipt["observed"]["models"]:
        yield Check("turn", "passed", "it returned a valid result")
        yield _void("resume", "it is one-shot")
    elif not answered:
        yield Check("turn", "failed", _ending(first, "its result did not hold the model's answer"))
    else:
        yield Check("turn", "passed", "the model's answer came back as the result")
        yield from _first_checks(first, has_shell, is_acp)
        yield from _second_checks(runtime, bench, first, has_shell)


def _first_run(bench: Bench) -> tuple[Run, bool]:
    """Also says whether the runtime offers a shell that the scripted model knows how to call."""
    word = os.urandom(8).hex()
    # Only the command's output holds the word in one piece.
    command = f"printf '%s%s\\n' {word[:8]} {word[8:]} | tee {_MADE}"
    rules = [{"when": {"step": 0}, "shell": command}, {"when": {"contains": word}, "say": f"{_ANSWER} {word}"}]
    run = bench.run("Take the first step.", bench.model(*rules, {"say": _ANSWER}))
    if (failure := run.receipt["failure"]) and _NO_KNOWN_TOOL in failure["message"]:
        return bench.run("Take the first step.", bench.model({"say": _ANSWER})), False
    return run, True


def _first_checks(run: Run, has_shell: bool, is_acp: bool) -> Iterator[Check]:
    receipt, usage = run.receipt, run.receipt["usage"]
    if has_shell:
        output_seen = f"{_ANSWER} " in receipt["result"]
        yield _check(
            "toolCall",
            output_seen and _MADE in receipt["changedFiles"],
            "a command changed a file, and its output reached the model",
            "the command's file is not in the patch" if output_seen else "the command's output did not reach the model",
        )
    else:
        yield _void("toolCall", "it offers no shell tool that the scripted model knows")
    state = next((skill["state"] for skill in receipt["observed"]["skills"] if skill["name"] == SKILL), "unseen")
    delivered = state == "inlined" or (state == "loaded" and not is_acp)
    yield _check("skills", delivered, f"the gateway saw the skill {state}", f"the skill was {state} at the gateway")
    metered = usage["state"] == "metered" and bool(usage["inputTokens"] and usage["outputTokens"])
    yield _check("metering", metered, "the gateway counted every request", f"its usage was {usage['state']}")


def _second_checks(runtime: Registered, bench: Bench, first: Run, has_shell: bool) -> Iterator[Check]:
    busy = {"shell": f"echo > {_BUSY}; sleep {_FOR_EVER}"} if has_shell else {"say": "Late.", "delay": _FOR_EVER}
    answers: list[str] = []

    def follow_up(_run: Run, answer: str) -> str | None:
        answers.append(answer)
        return "Now keep busy." if len(answers) == 1 else None

    def is_busy() -> bool:
        if has_shell:
            return any(runs_folder().glob(f"*/scratch/agent/files/{_BUSY}"))
        return bool(answers) if resumes else any(run.receipt["recorded"]["digest"] for run in unfinished_runs())

    if resumes := "resume" in runtime.claims:
        recall = {"when": {"last": "Recall your answer.", "contains": _ANSWER}, "say": "Recalled."}
        model = bench.model(recall, {"when": {"last": "Recall your answer."}, "say": "Forgotten."}, busy)
        run = bench.run("Recall your answer.", model, is_busy, continues=first.id, follow_up=follow_up)
        # With the same session, no retelling was sent, so the earlier answer can have come only from the runtime.
        same = run.details.get("sessionId") == first.details.get("sessionId")
        lost = "a new process did not send the earlier conversation to the model"
        recalled = same and bool(answers) and "Recalled." in answers[0]
        yield _check(
            "resume", recalled, "a new process went on with the conversation", lost if answers else _ending(run, lost)
        )
    else:
        run = bench.run("Keep busy.", bench.model(busy), is_busy)
        yield _void("resume", "it keeps no conversation" if runtime.entry.contract == ACP else "it is one-shot")
    stopped = run.receipt["phase"] == "Cancelled" and (not has_shell or _BUSY in run.receipt["changedFiles"])
    how = "it was stopped during a command, and its work was kept" if has_shell else "it was stopped before an answer"
    yield _check("cancel", stopped, how, _ending(run, "it ended before it could be cancelled"))


def _check(name: str, passed: bool, if_passed: str, if_failed: str) -> Check:
    return Check(name, "passed", if_passed) if passed else Check(name, "failed", if_failed)


def _void(name: str, reason: str) -> Check:
    return Check(name, "not-applicable", reason)


def _ending(run: Run, otherwise: str) -> str:
    if run.receipt["phase"] == "Skipped":
        return f"it skipped the task: {run.receipt['result']}"
    return run.receipt["failure"]["message"] if run.receipt["failure"] else otherwise
