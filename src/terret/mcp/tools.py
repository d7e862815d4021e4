"""What the tools do. A docstring here is a tool's description, which every request pays for, so each is short."""

import json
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
_LOG_LINES = "200"
_TASKS_SHOWN = 20


class ToolFailedError(Exception):
    """Its text goes to the model."""


@dataclass
class Tools:
    command: Command
    open_tasks: Callable[[], AbstractContextManager[TaskGraph]]
    holder: str
    """The name under which tasks are claimed."""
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
            started = await self._output("job", "start", "--", "sh", "-c", _required("command", command))
            self.unreported.append(str(json.loads(started)["id"]))
            return f"Started job {self.unreported[-1]}."
        if action == "cancel":
            self._reported(id)
            return await self._output("job", "cancel", "--", _required("id", id))
        return await self.read_job(action, id)

    async def read_job(self, action: Literal["list", "wait", "log"] = "list", id: str = "") -> str:
        """Read the errors or the log of a command that you ran in your shell with `terret job run|start -- CMD`."""
        if action == "list":
            return await self._output("job", "list")
        if action == "log":
            return await self._output("job", "log", "--tail", _LOG_LINES, "--", _required("id", id))
        code, text = await self.command(["job", "wait", "--timeout", _WAIT_SECONDS, "--", _required("id", id)])
        if code != _STILL_RUNNING or "still running" not in text:
            self._reported(id)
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
        try:
            with self.open_tasks() as graph:
                if action in ("ready", "list"):
                    return _listing(graph.ready(0) if action == "ready" else graph.list())
                if action == "add":
                    return _card(graph.add(_required("text", text), blockers=after, files=files))
                if action == "claim":
                    return _card(graph.claim(id or None, self.holder))
                task_id = _required("id", id)
                if action == "note":
                    additions = {"decisions": [text] * bool(text), "blockers": after, "files": files}
                    return _card(graph.update(task_id, add=additions))
                if action == "release":
                    return _card(graph.release(task_id, self.holder))
                # A completion condition never runs from here: that would be a shell outside the agent's own rules.
                return _card(graph.close(task_id, reason=text) if action == "done" else graph.get(task_id))
        except TerretError as error:
            raise ToolFailedError(f"{error.message} {error.next}") from None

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
    return "\n".join([*lines, *[f"And {rest:,} more."] * bool(rest)]) or "No such task."


def _card(task: Task) -> str:
    return json.dumps({key: value for key, value in task.to_json().items() if value or value == 0}, ensure_ascii=False)
