"""What a tool gives back to the model."""

from dataclasses import dataclass

MAX_OUTPUT_CHARS = 30_000


@dataclass(frozen=True)
class Result:
    text: str
    failed: bool = False


class ToolError(Exception):
    """A call that could not be done. The message is for the model, and says what to do instead."""


def clip(text: str, limit: int) -> str:
    """The start and the end of `text` in at most `limit` characters, with a mark that says how much was cut."""
    if len(text) <= limit:
        return text
    half = max(1, (limit - len(f"\n[... {len(text):,} characters cut ...]\n")) // 2)
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters cut ...]\n{text[-half:]}"
