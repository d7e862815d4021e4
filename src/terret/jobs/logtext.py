"""Turning a log's bytes into clean text, a block at a time, so that memory does not depend on the log."""

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from terret.base.terminal import strip_escapes
from terret.base.text import encoding_of

BLOCK = 256 * 1024
MAX_LINE = 2000
_ZEROES = bytes.maketrans(b"123456789", b"000000000")
_CONTROLS = bytes([*range(9), *range(11, 32), 127])
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_NEW_FRAME = re.compile(r"\x1b\[[01]?G")
_WRAPPER = re.compile(
    r"\n(?:"
    r"(?:[^\t\n]*+\t[^\t\n]*+\t)?\ufeff?\d{4}-\d\d-\d\dT[\d:.]{16}Z (?:##\[error\])?"  # GitHub Actions
    r"|#\d++ \d++\.\d++ "  # docker build
    r"|\[\d\d?\] "  # concurrently
    r"|[\w.-]++(?<=[-_]\d) ++\| "  # docker compose
    r"|[\w@/.-]++[: ](?:build|test|lint|check|typecheck|type-check)(?::[\w-]++)?: "  # turbo, pnpm -r
    r")"
)


def decoded(stream: BinaryIO) -> Iterator[str]:
    """The stream as text. Bytes that are not valid are replaced."""
    data = stream.read(BLOCK)
    decoder = codecs.getincrementaldecoder(_encoding(data))(errors="replace")
    while data:
        yield decoder.decode(data)
        data = stream.read(BLOCK)
    yield decoder.decode(b"", final=True)


def clean_blocks(texts: Iterable[str]) -> Iterator[str]:
    """Whole lines, each with a line feed before it, without escapes. Long lines are cut."""
    rest = ""
    for text in texts:
        for start in range(0, len(text), BLOCK):
            lines, found, rest = _unify_line_ends(rest + text[start : start + BLOCK]).rpartition("\n")
            if found:
                yield _clean(lines)
            if len(rest) > BLOCK:
                rest = rest[: BLOCK // 2] + rest[-MAX_LINE:]
    if rest:
        yield _clean(rest.rstrip("\r"))


def shape_of(text: str) -> bytes:
    """`text` with every digit as 0. Large logs repeat a few shapes of line, which is what makes them quick to read."""
    return text.encode(errors="replace").translate(_ZEROES)


def shapes_in(block: str) -> str:
    """Each shape of line in `block` once, as a block."""
    return b"\n".join(dict.fromkeys(shape_of(block).split(b"\n"))).decode() + "\n"


def _encoding(start: bytes) -> str:
    """Without a byte order mark, UTF-16 shows in the zero bytes beside its ASCII characters."""
    even, odd = start[:400:2].count(0), start[1:400:2].count(0)
    if encoding_of(start) == "utf-8-sig" and max(even, odd) > len(start[:400]) / 4 > 4 * min(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return encoding_of(start)


def _unify_line_ends(text: str) -> str:
    """Each frame of a progress bar becomes a line. The last carriage returns wait, since a line feed may follow."""
    if "\r" not in text:
        return text
    waiting = "\r" * (text.endswith("\r") + text.endswith("\r\r"))
    return text.removesuffix(waiting).replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") + waiting


def _clean(lines: str) -> str:
    if "\x1b" in lines:
        lines = _NEW_FRAME.sub("\n", _COLOUR.sub("", lines))
    data = lines.encode(errors="replace")
    if len(data.translate(None, _CONTROLS)) != len(data):
        lines = strip_escapes(lines)
    if _may_have_long_line(lines):
        lines = "\n".join(map(_cut, lines.split("\n")))
    return "\n" + lines


def without_prefixes(block: str) -> str:
    return _WRAPPER.sub("\n", block)


def without_trailing_spaces(block: str) -> str:
    return "\n".join([line.rstrip(" \t") for line in block.split("\n")])


def _may_have_long_line(lines: str) -> bool:
    step = MAX_LINE // 2
    return any(lines.find("\n", start, start + step) < 0 for start in range(0, len(lines) - step, step))


def _cut(line: str) -> str:
    if len(line) <= MAX_LINE or line.startswith('{"'):  # One JSON object a line is read whole.
        return line
    return f"{line[: MAX_LINE - 505]} ... {line[-500:]}"
