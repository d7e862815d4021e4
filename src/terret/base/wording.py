"""Small pieces of the sentences that users and agents read."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def in_brief(text: str, width: int) -> str:
    """One line of at most `width` characters, which shows where it was cut."""
    text = " ".join(text.split())
    return text if len(text) <= width else text[: width - 3] + "..."
