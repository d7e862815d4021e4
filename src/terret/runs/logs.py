"""Keeping the end of what a sandboxed process printed."""

import os
from typing import IO

from terret.base.terminal import strip_escapes
from terret.runs.redaction import redact
from terret.runs.store import Run

_KEPT_BYTES = 1024 * 1024
_TAIL_LINES = 30
_TAIL_CHARACTERS = 3000


def keep_log(run: Run, output: IO[bytes], name: str) -> str:
    """Stores the end of `output` in the run's folder, and returns its last lines for the receipt."""
    output.seek(max(0, output.seek(0, os.SEEK_END) - _KEPT_BYTES))
    text = redact(strip_escapes(output.read(_KEPT_BYTES).decode(errors="replace")), run.secrets)
    (run.folder / name).write_text(text, encoding="utf-8")
    return "\n".join(text.rstrip().splitlines()[-_TAIL_LINES:])[-_TAIL_CHARACTERS:]
