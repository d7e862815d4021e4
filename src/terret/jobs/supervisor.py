"""The process that looks after one job: it runs the command, records its output and writes its result.

It is the only one that ever signals the command. Others leave a request in the job's folder: no pid is stored.
"""

import contextlib
import fcntl
import json
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from terret.jobs.folder import CANCEL, LOG, RESULT, JobFolder, claim_sweep
from terret.jobs.on_disk import find_files, written_reports
from terret.jobs.places import Places
from terret.jobs.processes import adopt_orphans, end_descendants, spawn
from terret.jobs.recording import Recorder
from terret.jobs.stdin import PATIENCE_SECONDS, Input
from terret.jobs.summarize import summarize_log
from terret.jobs.summary import Summary

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LOOK_SECONDS = 0.2
_SETTLE_SECONDS = 0.25


class Assignment(NamedTuple):
    argv: Sequence[str]
    command: str
    folder: Path
    places: Places
    files: JobFolder
    log: int
    """The log, open and locked."""
    stdin: Input
    caller: int | None
    """A pipe to a caller that waits for the summary. If the caller goes, the job is cancelled."""


def supervise(job: Assignment) -> None:
    """Runs in a process of its own, with `STOP_SIGNALS` blocked."""
    watch = _Watch(job)
    summary = watch.run()
    document = summary.to_json()
    # The command may have deleted the folder, as `git clean` does. A waiting caller still gets its answer.
    with contextlib.suppress(OSError):
        job.files.write(RESULT, document)
    fcntl.flock(job.log, fcntl.LOCK_UN)
    if job.caller is not None:
        with contextlib.suppress(OSError), open(job.caller, "w") as caller:
            caller.write(json.dumps(document))
    if claim_sweep(job.files.path.parent):
        from terret.jobs.retention import prune

        prune(job.files.path.parent)
    watch.outlast_background()


class _Watch:
    def __init__(self, job: Assignment) -> None:
        self._job = job
        self._recorder = Recorder(job.log)
        self._stop: int | None = None
        self._started = time.monotonic()
        self._started_at = os.fstat(job.log).st_mtime
        # With a file as its output, a command that opens /dev/stdout would empty the log.
        self._output, self._command_output = os.pipe()
        self._poll = select.poll()
        self._poll.register(self._output, select.POLLIN)
        self._is_open = True
        self._wake = self._catch_signals()

    def run(self) -> Summary:
        adopt_orphans()
        try:
            child = spawn(self._job.argv, self._job.stdin.descriptor, self._command_output)
        except OSError as error:
            return self._not_started(error)
        finally:
            os.close(self._command_output)
        self._job.stdin.hand_over()
        code = self._follow(child)
        duration_ms = round((time.monotonic() - self._started) * 1000)
        # Output can still be on its way through a `tee`. A server left in the background never closes the pipe.
        deadline = time.monotonic() + _SETTLE_SECONDS
        while self._is_open and time.monotonic() < deadline:
            self._pump(0.05)
        self._pump(0)
        return self._summary(code, duration_ms)

    def outlast_background(self) -> None:
        """A process that the command left running would die of a broken pipe if nobody read its output."""
        os.chdir("/")
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        while self._is_open and (data := os.read(self._output, 65536)):
            if os.fstat(self._job.log).st_nlink:
                self._recorder.write(data)

    def _catch_signals(self) -> int:
        wake, waker = os.pipe()
        os.set_blocking(waker, False)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda number, _: setattr(self, "_stop", number))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        self._poll.register(wake, select.POLLIN)
        if self._job.caller is not None:
            self._poll.register(self._job.caller, 0)
        return wake

    def _follow(self, child: "subprocess.Popen[bytes]") -> int:
        while True:
            self._pump(_LOOK_SECONDS)
            if (code := _reap(child)) is not None:
                self._stop = None
                return code
            if self._stop or self._job.files.status(CANCEL):
                return self._cancel(child)

    def _cancel(self, child: "subprocess.Popen[bytes]") -> int:
        self._stop = self._stop or signal.SIGTERM
        ending = threading.Thread(target=end_descendants, args=(self._stop,))
        ending.start()
        while ending.is_alive():
            self._pump(0.02)
        code = _reap(child)
        # A command that exits 0 when told to stop has still not done its work.
        return code or 128 + self._stop

    def _pump(self, seconds: float) -> None:
        for descriptor, _ in self._poll.poll(seconds * 1000):
            if descriptor == self._wake:
                os.read(descriptor, 4096)
            elif descriptor == self._job.caller:
                self._poll.unregister(descriptor)
                self._stop = self._stop or signal.SIGTERM
            elif data := os.read(descriptor, 1024 * 1024):
                self._recorder.write(data)
            else:
                self._poll.unregister(descriptor)
                self._is_open = False

    def _not_started(self, error: OSError) -> Summary:
        name = self._job.argv[0]
        missing = isinstance(error, FileNotFoundError) or not name
        note = f"{name}: {'command not found' if missing else error.strerror}."
        if missing and os.path.isfile(name) and "/" in name:
            note = f"{name}: the interpreter on its #! line was not found."
        elif missing and any(character in name for character in " |&;="):
            note += " No shell reads the command: pass its words apart, or use `sh -c '...'`."
        self._recorder.write(os.fsencode(f"{note}\n"))
        return Summary(
            command=self._job.command,
            exit_code=127 if missing else 126,
            status="failed",
            cause="not-found" if missing else "not-executable",
            duration_ms=0,
            notes=(note,),
            raw_log_path=str(self._job.files.path / LOG),
        )

    def _summary(self, code: int, duration_ms: int) -> Summary:
        job, lost = self._job, self._recorder.finish()
        reports = written_reports(job.argv, self._started_at)
        os.lseek(job.log, 0, os.SEEK_SET)
        with open(job.log, "rb", closefd=False) as log:
            summary = summarize_log(log, job.command, code, duration_ms=duration_ms, root=job.folder, reports=reports)
        os.lseek(job.log, 0, os.SEEK_END)
        if job.places.repository:
            summary = find_files(summary, job.folder)
        if self._stop:
            notes = ("The job was cancelled.", *summary.notes[bool(summary.cause) :])
            summary = replace(summary, status="cancelled", cause=None, notes=notes)
        elif job.stdin.was_awaited:
            note = f"The command waited for input on stdin. None came in {PATIENCE_SECONDS} s, so it got end of file."
            cause = "needs-input" if code and not summary.recognised else summary.cause
            notes = summary.notes[summary.cause == "needs-input" :]
            summary = replace(summary, cause=cause, notes=(note, *notes))
        if lost:
            note = f"{lost:,} bytes of output are not in the log, which reached its limit or filled the disk."
            summary = replace(summary, notes=(*summary.notes, note))
        return replace(summary, raw_log_path=str(job.files.path / LOG) if job.files.status(LOG) else None)


def _reap(child: "subprocess.Popen[bytes]") -> int | None:
    """Collects every child that has ended, adopted ones too. Returns the command's exit code once it has one."""
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child.pid:
                child.returncode = os.waitstatus_to_exitcode(ended[1])
    return child.returncode
