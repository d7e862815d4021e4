"""The one reader for text files that people write, however their editor saved them."""

import codecs
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from terret.base.errors import TerretError

MAX_TEXT_BYTES = 4 * 1024 * 1024
MAX_INPUT_BYTES = 16 * 1024 * 1024
"""For a prompt or a report, which another program may have written."""
MAX_DEPTH = 100
"""How deeply YAML and JSON may be nested."""
STANDARD_INPUT = "Standard input"

# UTF-32 comes first because its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def encoding_of(start: bytes) -> str:
    """The codec for a file that begins with `start`. It also drops the byte order mark."""
    return next((encoding for mark, encoding in _MARKS if start.startswith(mark)), "utf-8-sig")


def decode_text(data: bytes, name: str) -> str:
    """Decodes UTF-8, or UTF-16 and UTF-32 with a byte order mark, and ends every line with `\\n`."""
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
        message = f"{name} is not {encoding.removesuffix('-sig').upper()} text (line {line})."
        raise TerretError("bad-encoding", _zeroes(data, name) or message, "Save it as UTF-8.") from None
    if "\0" in text:
        raise TerretError("bad-encoding", _zeroes(data, name) or f"{name} is binary.", "Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def edit_text(data: bytes, edit: Callable[[str], str]) -> bytes:
    """Applies `edit` to a text file's content, and keeps its encoding, byte order mark and line ends."""
    family = encoding_of(data)
    if family == "utf-8-sig":
        encoding = family if data.startswith(codecs.BOM_UTF8) else "utf-8"
        return edit(data.decode(encoding, "surrogateescape")).encode(encoding, "surrogateescape")
    encoding = f"{family}-{'le' if data.startswith(codecs.BOM_UTF16_LE) else 'be'}"
    return ("\ufeff" + edit(data.decode(encoding)[1:])).encode(encoding)


def _zeroes(data: bytes, name: str) -> str | None:
    """What zero bytes mean in a file that should be UTF-8."""
    if encoding_of(data) != "utf-8-sig" or (first := data.find(b"\0")) < 0:
        return None
    if (line := data.count(b"\n", 0, first) + 1) > 1 and first > 1:
        return f"{name} is binary or UTF-16 from line {line} on, as after `>>` in PowerShell."
    return f"{name} is binary, or UTF-16 with no byte order mark."


def foreign_markup(text: str) -> str | None:
    """Why no parser of data can read this text, as a clause, if git or a paste from a chat is the reason."""
    if re.search(r"(?m)^<{7} ", text):
        return "it holds the markers of a git conflict"
    return "it starts with a Markdown code fence" if text.lstrip().startswith("```") else None


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    """Reads a regular file of at most `limit` bytes. A pipe or a device is refused, not waited for."""
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            if not stat.S_ISREG((status := os.fstat(file.fileno())).st_mode):
                kind = "pipe" if stat.S_ISFIFO(status.st_mode) else "device"
                message = f"{path} is not a regular file, but a {kind}."
                raise TerretError("unreadable-file", message, "Save the text to a file, and name that.")
            if status.st_size > limit:
                raise _too_large(path, limit)
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise TerretError("missing-file", f"{path} does not exist.", "Check the path.") from None
    except OSError as error:
        raise TerretError(
            "unreadable-file", f"{path} cannot be read: {error.strerror}.", "Check the path and its permissions."
        ) from None
    except ValueError:
        raise TerretError("missing-file", f"{str(path)!r} cannot be a file's name.", "Check the path.") from None
    if len(data) > limit:
        raise _too_large(path, limit)
    return data


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    return decode_text(read_bytes(path, limit), str(path))


def input_name(file: str) -> str:
    return STANDARD_INPUT if file == "-" else file


def read_input(file: str, limit: int = MAX_TEXT_BYTES) -> str:
    """The text of a command's argument FILE, where `-` stands for standard input."""
    if file != "-":
        return read_text(Path(file), limit)
    return _decode_input(sys.stdin.buffer.read(limit + 1) if sys.stdin else b"", limit)


def input_lines() -> Iterator[str]:
    """The lines of standard input, each as soon as it has arrived, unless they are in UTF-16 or UTF-32."""
    while sys.stdin and (data := sys.stdin.buffer.readline(MAX_INPUT_BYTES + 1)):
        if encoding_of(data) != "utf-8-sig":
            data += sys.stdin.buffer.read(MAX_INPUT_BYTES)
        yield from _decode_input(data, MAX_INPUT_BYTES).removesuffix("\n").split("\n")


def _decode_input(data: bytes, limit: int) -> str:
    if len(data) > limit:
        raise _too_large(STANDARD_INPUT, limit)
    return decode_text(data, STANDARD_INPUT)


def _too_large(name: object, limit: int) -> TerretError:
    return TerretError("file-too-large", f"{name} is larger than {limit:,} bytes.", "Shorten or split it.")
