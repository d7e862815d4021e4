"""Reading the result that a one-shot adapter printed. All of it is untrusted."""

import json
import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from terret.base.terminal import strip_escapes

MAX_BYTES = 4 * 1024 * 1024
_START, _END = b"__SYMPOZIUM_RESULT__", b"__SYMPOZIUM_END__"
_TEXT_KEYS = {"success": "response", "skipped": "response", "error": "error"}
_MAX_TOKENS = 10**10


class BadResultError(Exception):
    """Says what the adapter did, as the rest of a sentence about it."""


@dataclass(frozen=True)
class Result:
    status: str
    text: str
    """The response, the reason for skipping, or the error."""
    claimed_tokens: tuple[int | None, int | None]
    """In and out."""
    payload: dict[str, Any]


def printed_result(output: bytes) -> Result:
    """The last result wins. Markers count only as whole lines, since a response may quote one."""
    lines = [line.removesuffix(b"\r") for line in output.split(b"\n")]
    start = max((number for number, line in enumerate(lines) if line == _START), default=None)
    if start is None:
        raise BadResultError(f"printed no result after a line {_START.decode()}")
    if _END not in lines[start:]:
        raise BadResultError(f"did not end its result with a line {_END.decode()}")
    try:
        payload = json.loads(b"\n".join(lines[start + 1 : lines.index(_END, start)]))
    except (ValueError, RecursionError):
        raise BadResultError("printed a result that is not JSON") from None
    status = payload.get("status") if isinstance(payload, dict) else None
    if not isinstance(status, str) or status not in _TEXT_KEYS:
        raise BadResultError("printed a result whose `status` is not success, error or skipped")
    if not isinstance(text := payload.get(_TEXT_KEYS[status]), str):
        raise BadResultError(f"printed a result with status {status} and no text in `{_TEXT_KEYS[status]}`")
    metrics = payload["metrics"] if isinstance(payload.get("metrics"), dict) else {}
    tokens = _count(metrics.get("inputTokens")), _count(metrics.get("outputTokens"))
    return Result(status, strip_escapes(text).encode(errors="replace").decode().strip(), tokens, payload)


def written_payload(path: Path) -> object:
    """None unless `path` is a regular file of JSON."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return json.loads(file.read(MAX_BYTES)) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else None
    except (OSError, ValueError, RecursionError):
        return None


def _count(value: object) -> int | None:
    return min(value, _MAX_TOKENS) if type(value) is int and value >= 0 else None
