"""`--verify`: the user's own check, in a fresh sandbox, on the snapshot plus the patch, with no gateway."""

import contextlib
import re
import subprocess
from dataclasses import replace
from pathlib import Path

from terret.backends.patch import affects_checks
from terret.backends.sandbox import Handle
from terret.backends.surroundings import Surroundings
from terret.backends.workspace import Copy, furnish, restore_copy
from terret.base.errors import RunError
from terret.base.git import GitError
from terret.runs.egress import proxy_alone
from terret.runs.events import EventStream
from terret.runs.logs import keep_log
from terret.runs.receipt import Verification
from terret.runs.store import Run
from terret.runs.watch import POLL_SECONDS, Watch

CHECK_LOG = "verify.log"
_MISSING = re.compile(r"No module named|Cannot find (?:module|package)|No such file|ENOENT", re.IGNORECASE)
_RUNNERS = re.compile(
    r"python[\d.]*|(ba|z|da)?sh|node|deno|bun|tsx|ruby|perl|php|uv|poetry|go|npx|run|env|exec|source|"
)


def verify(run: Run, command: str, agent: Surroundings, events: EventStream, watch: Watch) -> None:
    """Records the check, and raises RunError unless it passed."""
    events.step("verify", f"Checking in a fresh {'sandbox' if agent.backend.enforced else 'copy'}: {command}")
    fresh = replace(agent, copy=Copy(run.scratch / "check"), read_only=False)
    try:
        restore_copy(fresh.workspace, fresh.copy, run.patch)
    except GitError as error:
        message = f"The patch does not rebuild the agent's files: {error.detail[:500]}"
        raise RunError("verification", message, f"Read it with `terret runs diff {run.id}`.") from None
    furnish(fresh.workspace, fresh.copy, fresh.backend, run.details["mountPoints"])
    with contextlib.ExitStack() as stack, open(run.scratch / CHECK_LOG, "a+b") as log:
        door = stack.enter_context(contextlib.closing(fresh.backend.open_door())) if fresh.reach.hosts else None
        launch = fresh.launch(["/bin/sh", "-c", command], {}, proxy=door.url if door else None)
        watch.start_clock("The check")
        process = fresh.backend.start(launch, (subprocess.DEVNULL, log, log), door)
        try:
            stack.enter_context(proxy_alone(run, fresh.reach, door))
            code = None
            while code is None and not (interruption := watch.reason_to_stop(process)):
                code = _wait_briefly(process.popen)
        finally:
            process.kill()
        tail = keep_log(run, log, CHECK_LOG)
    if (fault := process.fault()) and not watch.cancelled():
        code, interruption = None, fault

    scripts = _scripts_of(command)
    changed = [p for p in run.receipt["changedFiles"] if affects_checks(p) or Path(p).name in scripts]
    run.receipt["verification"] = Verification(
        command=command, passed=code == 0, exitCode=code, tail=tail, changedChecks=changed
    )
    if changed:
        run.warn(
            f"The patch changes tests or build configuration, on which the check depends: {', '.join(changed[:10])}"
        )
    if interruption:
        raise interruption
    if code:
        advice = f"Read {run.folder / CHECK_LOG}, then go on with `terret run --continue`."
        if _MISSING.search(tail):
            advice += " If it needs a file that git ignores, name that in the setting `sandbox.include`."
        raise RunError("verification", f"The check `{command}` exited with code {code}.", advice)


def _wait_briefly(popen: Handle) -> int | None:
    try:
        return popen.wait(POLL_SECONDS)
    except subprocess.TimeoutExpired:
        return None


def _scripts_of(command: str) -> set[str]:
    """The file names of what a command runs, as in `./check` or `python -u check.py`, rather than what it examines."""
    names = set()
    for part in re.split(r"[;&|()\n]", command):
        words = (word.strip("'\"") for word in part.split() if not word.startswith("-") and "=" not in word)
        if program := next((Path(word).name for word in words if not _RUNNERS.fullmatch(Path(word).name)), None):
            names |= {program, f"{program}.py"}
    return names
