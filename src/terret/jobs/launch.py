"""Starting jobs. These functions fork, so they are for a process with one thread, such as the command line's."""

import contextlib
import fcntl
import gc
import json
import os
import shlex
import signal
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from terret.base.errors import RefusedError
from terret.jobs.folder import JOB, LOG, UNREAD, JobFolder
from terret.jobs.places import Places
from terret.jobs.stdin import Input
from terret.jobs.summary import Summary
from terret.jobs.supervisor import STOP_SIGNALS, Assignment, supervise


def start_job(argv: Sequence[str]) -> str:
    """Starts `argv` in the working folder, in a session of its own, and returns the job's id."""
    return _launch(argv, None)[0]


def run_job(argv: Sequence[str]) -> tuple[str, Summary]:
    """Runs `argv` in the working folder and waits. If this process is told to stop or dies, the job is cancelled."""
    job_id, answer = _launch(argv, os.pipe())
    try:
        return job_id, Summary.from_json(json.loads(answer))
    except ValueError:
        raise RefusedError(
            "job-lost", f"The supervisor of job {job_id} was killed.", f"See `terret job log {job_id}`."
        ) from None


def _launch(argv: Sequence[str], pipe: tuple[int, int] | None) -> tuple[str, bytes]:
    folder, command = Path.cwd(), shlex.join(argv)
    places = Places.around(folder)
    with JobFolder.create(places.writable()) as files:
        log = files.new_file(LOG)
        fcntl.flock(log, fcntl.LOCK_EX)
        if not pipe:
            files.mark(UNREAD)
        record = {"command": command, "folder": str(folder), "worktree": str(places.worktree)}
        files.write(JOB, record | {"startedAt": time.time()})
        stdin = Input(detached=not pipe)
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        gc.freeze()  # Or the collector makes both processes copy every page that they share.
        if not (supervisor := os.fork()):
            if pipe:
                os.close(pipe[0])
            _become_supervisor(Assignment(argv, command, folder, places, files, log, stdin, pipe[1] if pipe else None))
        os.close(log)
        stdin.close()
    if not pipe:
        _await_own_session(supervisor)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        return files.path.name, b""
    os.close(pipe[1])
    return files.path.name, _await_answer(supervisor, pipe[0])


def _become_supervisor(job: Assignment) -> NoReturn:
    try:
        os.setsid()
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(nothing, descriptor)
        supervise(job)
    except BaseException:
        import traceback

        os.write(job.log, f"\nTerret's supervisor failed:\n{traceback.format_exc()}".encode(errors="replace"))
    finally:
        os._exit(0)


def _await_own_session(supervisor: int) -> None:
    """A caller may kill this process group as soon as it has the id."""
    with contextlib.suppress(ProcessLookupError):
        while os.getsid(supervisor) != supervisor and not os.waitpid(supervisor, os.WNOHANG)[0]:
            time.sleep(0.001)


def _await_answer(supervisor: int, pipe: int) -> bytes:
    def pass_on(number: int, _: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(supervisor, number)

    handlers = {n: signal.signal(n, pass_on) for n in STOP_SIGNALS if signal.getsignal(n) != signal.SIG_IGN}
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    try:
        with open(pipe, "rb") as answer:
            return answer.read()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
