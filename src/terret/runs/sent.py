"""Noting in the receipt what Terret handed to the runtime, by source and size. The texts are not kept."""

from collections.abc import Sequence
from dataclasses import dataclass

from terret.runs.receipt import SentPart, Source
from terret.runs.store import Run


@dataclass(frozen=True)
class Piece:
    source: Source
    name: str | None
    text: str | None
    """None for a file that is left to the runtime to load."""


def note_sent(run: Run, instructions: Sequence[Piece], message: str) -> None:
    """Call it as the first message is handed over. The context, if there is one, is part of `message`."""
    context = run.briefing
    pieces = [*instructions]
    if context and context.text in message:
        pieces.append(Piece("context", context.name, context.text))
        message = message.replace(context.text, "", 1).rstrip()
    pieces.append(Piece("prompt", None, message))
    run.receipt["sent"] = [_measured(piece) for piece in pieces if piece.text != ""]


def _measured(piece: Piece) -> SentPart:
    from terret.context.budget import estimate_tokens  # not before the runtime is started

    text = piece.text
    return SentPart(
        source=piece.source,
        name=piece.name,
        bytes=None if text is None else len(text.encode(errors="replace")),
        estimatedTokens=None if text is None else estimate_tokens(text),
    )
