"""Small pieces of the sentences that users and agents read."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def in_brief(text: str, width: int) -> str:
    """One line of at most `width` characters, which shows where it was cut."""
    text = " ".join(text.split())
    return text if len(text) <= width else text[: width - 3] + "..."


def some(names: Sequence[str], limit: int) -> str:
    """The first few, and how many more there are."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def cut_at(text: str, limit: int) -> str:
    """For a model, which must be told that there was more."""
    return text if len(text) <= limit else f"{text[:limit]}\n[The rest is cut.]"
