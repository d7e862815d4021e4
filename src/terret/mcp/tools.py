"""What the tools do. A docstring here is a tool's description, which every request pays for, so each is short."""

import json
import os
import shutil
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Literal

from terret.base.errors import TerretError
from terret.tasks.graph import TaskGraph
from terret.tasks.task import Task

Command = Callable[[Sequence[str]], Awaitable[tuple[int, str]]]
"""Runs `terret` with these arguments where the agent works, and returns its exit code and output."""

_WAIT_SECONDS = "45"
"""Below the minute after which clients give a call up."""
_STILL_RUNNING = 124
_HEADLINES = ("PASSED", "FAILED", "CANCELLED")
"""How a summary starts. The exit code cannot tell one from an error, since it is the job's own."""
_LOG_LINES = "200"
_MAX_UNREPORTED = 32
MAX_RESULT_CHARACTERS = 60_000
_TASKS_SHOWN = 20


class ToolFailedError(Exception):
    """Its text goes to the model."""


@dataclass
class Tools:
    command: Command
    open_tasks: Callable[[Callable[[str], None]], AbstractContextManager[TaskGraph]]
    """It is given a function that takes warnings."""
    holder: str
    """The name under which tasks are claimed."""
    from_root: Callable[[Sequence[str]], list[str]]
    """Writes the agent's paths from the top of the worktree."""
    on_start: Callable[[str], None] = lambda _: None
    """It is told the id of each job that `job` starts."""
    unreported: list[str] = field(default_factory=list)
    """The jobs that `job` started, and whose result the agent has not had."""

    async def context(self, name: str = "implementation-context", query: str = "", paths: Sequence[str] = ()) -> str:
        """Find the code for a task in one call. Other names: repo-orientation, dependency-impact, change-review,
        architecture-investigation, build-failure, test-failure."""
        options = [*[f"--query={query}"] * bool(query), *(f"--path={path}" for path in paths)]
        return await self._output("context", *options, "--", name)

    async def job(
        self, action: Literal["start", "wait", "log", "cancel", "list"], command: str = "", id: str = ""
    ) -> str:
        """Run a slow or noisy shell command in the background, and get its errors instead of its log. Do not poll:
        end your turn, and you will be told the result. Cancel a server before you finish."""
        if action == "start":
            return await self._start(_required("command", command))
        if action == "cancel":
            summary = await self._output("job", "cancel", "--", _required("id", id))
            self._reported(id)
            return summary
        return await self.read_job(action, id)

    async def read_job(self, action: Literal["list", "wait", "log"] = "list", id: str = "") -> str:
        """Read the errors or the log of a command that you ran in your shell with `terret job run|start -- CMD`."""
        if action == "list":
            return await self._output("job", "list")
        if action == "log":
            log = await self._output("job", "log", "--tail", _LOG_LINES, "--", _required("id", id))
            mark = "[The start is cut.]\n"
            return log if len(log) <= MAX_RESULT_CHARACTERS else mark + log[len(mark) - MAX_RESULT_CHARACTERS :]
        code, text = await self.command(["job", "wait", "--timeout", _WAIT_SECONDS, "--", _required("id", id)])
        if text.startswith(_HEADLINES):
            self._reported(id)
        elif code not in (0, _STILL_RUNNING):
            raise ToolFailedError(text)
        return text

    async def task(
        self,
        action: Literal["ready", "list", "show", "add", "note", "claim", "release", "done"] = "ready",
        id: str = "",
        text: str = "",
        after: Sequence[str] = (),
        files: Sequence[str] = (),
    ) -> str:
        """The project's task graph. `text` is the title to add, the decision to note, or why it is done. `after` are
        the ids of tasks that come first."""
        warnings: list[str] = []
        try:
            with self.open_tasks(warnings.append) as graph:
                answer = self._act(graph, action, id, text, after, self.from_root(files))
        except TerretError as error:
            raise ToolFailedError(_warned(f"{error.message} {error.next}", warnings)) from None
        return _warned(answer, warnings)

    def _act(
        self, graph: TaskGraph, action: str, task_id: str, text: str, after: Sequence[str], files: Sequence[str]
    ) -> str:
        if action == "ready":
            return _listing(graph.ready(0)) or "No task is ready."
        if action == "list":
            return _listing(graph.list()) or "No task is open."
        if action == "add":
            return _card(graph.add(_required("text", text), blockers=after, files=files))
        if action == "claim":
            return _card(graph.claim(task_id or None, self.holder))
        _required("id", task_id)
        if action == "note":
            additions = {"decisions": [text] * bool(text), "blockers": after, "files": files}
            return _card(graph.update(task_id, add=additions))
        if action == "release":
            return _card(graph.release(task_id, self.holder))
        # A completion condition never runs from here: that would be a shell outside the agent's own rules.
        return _card(graph.close(task_id, reason=text) if action == "done" else graph.get(task_id))

    async def _start(self, command: str) -> str:
        if len(self.unreported) >= _MAX_UNREPORTED:
            raise ToolFailedError(f"{_MAX_UNREPORTED} jobs are outstanding. Wait for one, or cancel one.")
        # Models write for bash, which their other shell tool is.
        shell = "bash" if shutil.which("bash", path=os.defpath) else "sh"
        job_id = str(json.loads(await self._output("job", "start", "--", shell, "-c", command))["id"])
        self.unreported.append(job_id)
        self.on_start(job_id)
        return f"Started job {job_id}."

    async def _output(self, *arguments: str) -> str:
        code, text = await self.command(arguments)
        if code:
            raise ToolFailedError(text)
        return text

    def _reported(self, job_id: str) -> None:
        if job_id in self.unreported:
            self.unreported.remove(job_id)


def _required(name: str, value: str) -> str:
    if not value.strip():
        raise ToolFailedError(f"This action needs `{name}`.")
    return value


def _listing(tasks: Sequence[Task]) -> str:
    lines = [f"{task.id} P{task.priority} {task.status}: {task.title}" for task in tasks[:_TASKS_SHOWN]]
    rest = len(tasks) - len(lines)
    return "\n".join([*lines, *[f"And {rest:,} more."] * bool(rest)])


def _warned(text: str, warnings: Sequence[str]) -> str:
    return "\n".join([text, *(f"Warning: {warning}" for warning in warnings)])


def _card(task: Task) -> str:
    return json.dumps({key: value for key, value in task.to_json().items() if value or value == 0}, ensure_ascii=False)
