"""A session's conversation, saved after every step so that another process can go on from it."""

import contextlib
import re
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError
from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    ToolCallPart,
    ToolReturnPart,
)

from terret.base.errors import TerretError
from terret.base.records import read_record, write_record
from terret.runtimes.builtin.tools.results import Result

_VERSION = 1
_KEPT_SESSIONS = 100

INTERRUPTED = Result("This call was interrupted. It may have run in part: check before you repeat it.", failed=True)


@dataclass
class History:
    session_id: str
    instructions: str
    """The harness's instructions. They are kept apart from the messages, so shortening never touches them."""
    messages: list[ModelMessage] = field(default_factory=list)
    """Each request holds one part: a prompt, a tool result or a summary."""

    def add(self, message: ModelMessage) -> None:
        self.messages.append(message)
        self.save()

    def answer(self, call: ToolCallPart, result: Result) -> None:
        part = ToolReturnPart(call.tool_name, result.text, call.tool_call_id, metadata={"failed": result.failed})
        self.add(ModelRequest([part]))

    def close_open_calls(self) -> None:
        """Answers the calls that a cancel or a kill left open, because providers refuse a call with no result."""
        for answered, message in enumerate(reversed(self.messages)):
            if isinstance(message, ModelResponse):
                for call in message.tool_calls[answered:]:
                    self.answer(call, INTERRUPTED)
                return

    def save(self) -> None:
        path = _folder() / f"{self.session_id}.json"
        messages = ModelMessagesTypeAdapter.dump_python(self.messages, mode="json") if self.messages else []
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_record(path, _VERSION, {"instructions": self.instructions, "messages": messages})
        except OSError as error:
            raise TerretError(
                "unwritable-store", f"{path} cannot be saved: {error.strerror}.", "Make room, or make it writable."
            ) from None


def start_history(instructions: str) -> History:
    """Saves a new session, and removes the oldest beyond the number kept."""
    history = History(str(uuid.uuid4()), instructions)
    history.save()
    with contextlib.suppress(OSError):
        for old in sorted(_folder().glob("*.json"), key=lambda path: path.stat().st_mtime)[:-_KEPT_SESSIONS]:
            old.unlink()
    return history


def load_history(session_id: str) -> History:
    path = _folder() / f"{session_id}.json"
    if not re.fullmatch(r"[0-9a-f-]{36}", session_id) or not path.exists():
        raise TerretError("unknown-session", f"There is no saved session {session_id}.", "Start a new one.")
    record = read_record(path, _VERSION)
    try:
        messages = ModelMessagesTypeAdapter.validate_python(record["messages"])
        history = History(session_id, str(record["instructions"]), messages)
    except (KeyError, ValidationError):
        raise TerretError("damaged-store", f"{path} holds no valid conversation.", "Start a new session.") from None
    history.close_open_calls()
    return history


def _folder() -> Path:
    return Path.home() / ".terret-agent"
