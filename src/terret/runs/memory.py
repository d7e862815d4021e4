"""Giving a run its Agent's memory, and keeping the notes that its answer marks. Text works on every runtime."""

import re
from dataclasses import dataclass

from terret.base.digests import digest_bytes
from terret.base.errors import RunError, TerretError
from terret.base.fences import fence
from terret.base.terminal import strip_escapes
from terret.context.redaction import redact as blank_secrets
from terret.control.memory import capacity, new_note, newest_within, note_line, read_notes, revise_notes, size_of
from terret.control.store import Resource
from terret.runs.receipt import MemoryUse, timestamp
from terret.runs.redaction import redact
from terret.runs.store import Run

_MAX_NOTE_CHARACTERS = 1000
_HOW_TO_WRITE = (
    "You have a memory that lasts from one task to the next. To keep a fact that will help later, end your final "
    "answer with a line of its own: <remember>the fact</remember>. To drop a note that is wrong or stale, add a line "
    "<forget>its id</forget>. Keep few notes, each of a sentence or two, and never a secret."
)
# A tag inside a sentence, a quotation or a code block is one that the agent only mentions.
_MARKED = re.compile(
    r"^ {0,3}(?P<fence>`{3,}|~{3,})[^`\n]*$.*?(?:^ {0,3}(?P=fence)|\Z)"
    r"|(?:^ {0,3}|(?<=</remember>) ?|(?<=</forget>) ?)"
    r"<(?P<verb>remember|forget)>(?P<text>(?:(?!</?(?P=verb)>).)*)</(?P=verb)>(?:[ \t\r]*(?:\n|\Z)|(?= ?<))",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Memory:
    agent: Resource
    writable: bool
    text: str
    """For the agent's instructions."""


def recall(run: Run, agent: Resource | None, writable: bool) -> Memory | None:
    """Notes in the receipt what the run is given. None for a run with no Agent, or whose Agent has no memory."""
    if agent is None:
        return None
    run.details["memoryOf"] = agent.uid
    if not (room := capacity(agent)):
        return None
    try:
        notes = newest_within(read_notes(agent), room)
    except TerretError as error:
        advice = f"{error.next} To start blank: `terret memory clear {agent.name}`."
        raise RunError("integration", error.message, advice) from None
    lines = "".join(map(note_line, notes)).rstrip()
    digest = digest_bytes(lines.encode()) if notes else None
    run.receipt["memory"] = MemoryUse(given=len(notes), digest=digest, added=0, forgotten=0, evicted=0)
    parts = [_HOW_TO_WRITE * writable, lines and fence(lines, "your notes from earlier tasks, each with id and date")]
    return Memory(agent, writable, "\n\n".join(filter(None, parts)))


def may_resume(earlier: Run, run: Run) -> bool:
    """A stored conversation can hold the memory that it was given, so it goes on only under the same Agent."""
    return earlier.details.get("memoryOf") in (None, run.details.get("memoryOf"))


def keep_notes(run: Run, memory: Memory | None, answer: str) -> str:
    """Acts on the marked lines of a turn's final answer, and returns the answer without them."""
    if memory is None or not (marks := [mark for mark in _MARKED.finditer(answer) if mark["verb"]]):
        return answer
    if not memory.writable:
        run.warn("The agent's notes were not kept, as a read-only run cannot change its Agent's memory.")
    else:
        try:
            _revise(run, memory.agent, marks)
        except (TerretError, OSError) as error:
            run.warn(f"The agent's notes could not be kept: {error}")
    return _MARKED.sub(lambda mark: "" if mark["verb"] else mark[0], answer).strip()


def _revise(run: Run, agent: Resource, marks: list[re.Match[str]]) -> None:
    texts = [_harmless(mark["text"], run) for mark in marks if mark["verb"] == "remember"]
    notes = [new_note(text, run.id, timestamp()) for text in texts if text]
    fitting = [n for n in notes if len(n["text"]) <= _MAX_NOTE_CHARACTERS and size_of([n]) <= capacity(agent)]
    if len(fitting) < len(notes):
        run.warn(f"A note was too long for the Agent's memory, which takes {_MAX_NOTE_CHARACTERS:,} characters a note.")
    forget = {word for mark in marks if mark["verb"] == "forget" for word in re.findall(r"\w+", mark["text"])}
    revised = revise_notes(agent, fitting, forget)
    if use := run.receipt["memory"]:
        use["added"] += revised.added
        use["forgotten"] += revised.forgotten
        use["evicted"] += revised.evicted


def _harmless(text: str, run: Run) -> str:
    """One line, so that it cannot pass for several notes, with no key, token or terminal escape."""
    text = strip_escapes(text).encode(errors="replace").decode()
    return " ".join(blank_secrets(redact(text, run.secrets)).split())
