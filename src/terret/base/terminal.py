"""Making untrusted text safe to show on a terminal."""

import re

_ESCAPES = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"  # colours and cursor movement
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # titles, links and the clipboard
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"  # other controls, and overrides of text direction
)


def strip_escapes(text: str) -> str:
    """Removes escape sequences and control characters, and keeps tabs and line feeds."""
    return _ESCAPES.sub("", text)
