"""Reading a client's thread: what it asks now, and which run it goes on from. Nothing is stored for this.

The ids of a run's messages hold a random mark, and the run's id is a digest of that mark, the service, the thread and
what its user had said. So the messages that a client sends back lead to their run, even after a restart, while
another thread, or one whose past was edited, leads to none.
"""

import hashlib
import json
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ag_ui.core import AssistantMessage, Message, RunAgentInput, TextPart, ToolMessage, UserMessage

from terret.base.errors import TerretError
from terret.base.fences import fence
from terret.runs.manage import find_run
from terret.runs.plan import make_plan
from terret.runs.request import RunRequest
from terret.runs.watch import POLL_SECONDS
from terret.web.agui.service import Service

_MESSAGE_ID = re.compile(r"terret-([0-9a-f]{16})-[0-9]+")
_MAX_RETOLD_CHARACTERS = 200_000
_MAX_RETOLD_TOOL_CHARACTERS = 2000
_ENDING_SECONDS = 20


@dataclass(frozen=True)
class Reading:
    request: RunRequest
    warnings: tuple[str, ...]


class Thread:
    def __init__(self, service: Service, given: RunAgentInput) -> None:
        self._service = service
        self._given = given
        self._said = [message for message in given.messages if message.role in ("user", "assistant", "tool")]
        self._mark = os.urandom(8).hex()
        self.id_prefix = f"terret-{self._mark}"
        """Each message of the answer must have the id `PREFIX-NUMBER`."""
        self.run_id = self._run_id(self._mark, self._said)

    def read(self) -> Reading:
        """Raises TerretError if there is nothing that a run could answer."""
        given, question = self._given, self._question()
        instructions = [_text(message) for message in given.messages if message.role in ("system", "developer")]
        request = replace(self._service.request(question), run_id=self.run_id, system_prompt="\n\n".join(instructions))
        warnings = ["The client's tools were not offered to the agent."] if given.tools else []
        unknown = self._said[:-1]
        if answer := self._last_answer():
            earlier, known = answer
            if _can_continue(request, earlier):
                request, unknown = replace(request, continues=earlier), unknown[known:]
            else:
                warnings.append("The thread's last run cannot be continued. The agent got its messages, not its files.")
        past = "\n\n".join(filter(None, map(_retold, unknown)))
        if len(past) > _MAX_RETOLD_CHARACTERS:
            past = past[-_MAX_RETOLD_CHARACTERS:]
            warnings.append(f"The agent got only the last {_MAX_RETOLD_CHARACTERS:,} characters of earlier messages.")
        context = "\n\n".join(f"{item.description}: {item.value}" for item in given.context or ())
        parts = [
            past and f"The conversation so far:\n\n{past}\n\nThe user now says:",
            question,
            context and fence(context, "context from the user's application"),
        ]
        return Reading(replace(request, prompt="\n\n".join(filter(None, parts))), tuple(warnings))

    def _question(self) -> str:
        if self._given.resume:
            raise TerretError("cannot-resume", "Terret's runs have no interrupts to answer.", "Leave out `resume`.")
        last = self._said[-1] if self._said else None
        if not isinstance(last, UserMessage) or not _text(last).strip():
            raise TerretError("empty-prompt", "There is nothing to answer.", "End `messages` with the user's text.")
        if not isinstance(last.content, str) and not all(isinstance(part, TextPart) for part in last.content):
            raise TerretError("text-only", "Only text can be sent to the agent.", "Put other files in the repository.")
        return _text(last)

    def _last_answer(self) -> tuple[str, int] | None:
        """The run that wrote Terret's last message here, and how many messages there are up to that one."""
        for at in reversed(range(len(self._said))):
            if match := _MESSAGE_ID.fullmatch(self._said[at].id):
                return self._run_id(match[1], self._said[:at]), at + 1
        return None

    def _run_id(self, mark: str, before: Sequence[Message]) -> str:
        asked = [_text(message) for message in before if isinstance(message, UserMessage)]
        facts = [mark, str(self._service.folder), str(self._service.harness), self._given.thread_id, asked]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:10]


def _can_continue(request: RunRequest, earlier: str) -> bool:
    """A user who stops an answer and writes again is quicker than the run's end, so this waits for that."""
    deadline = time.monotonic() + _ENDING_SECONDS
    try:
        while not find_run(earlier).finished and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        make_plan(replace(request, continues=earlier))
    except TerretError as error:
        if error.code in ("unknown-run", "cannot-continue"):
            return False
        raise
    return True


def _text(message: Message) -> str:
    if isinstance(message.content, list):
        return "\n".join(p.text if isinstance(p, TextPart) else f"[{p.type} left out]" for p in message.content)
    return message.content if isinstance(message.content, str) else ""


def _retold(message: Message) -> str:
    text = _text(message)
    if isinstance(message, ToolMessage):
        return fence(text[:_MAX_RETOLD_TOOL_CHARACTERS], "the start of a tool's result")
    lines = [text and f"{message.role.capitalize()}: {text}"]
    if isinstance(message, AssistantMessage):
        for call in message.tool_calls or ():
            arguments = call.function.arguments[:_MAX_RETOLD_TOOL_CHARACTERS]
            lines.append(f"(The assistant called {call.function.name} with {arguments})")
    return "\n".join(filter(None, lines))
