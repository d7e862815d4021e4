"""The one reader for text files that people write, however their editor saved them."""

import codecs
import os
import stat
from pathlib import Path

from terret.base.errors import TerretError

MAX_TEXT_BYTES = 4 * 1024 * 1024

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
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise TerretError("bad-encoding", f"{name} is not UTF-8 text (line {line}).", "Save it as UTF-8.") from None
    if "\0" in text:
        raise TerretError("bad-encoding", f"{name} is binary, or UTF-16 with no byte order mark.", "Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    """Reads a regular file of at most `limit` bytes. A pipe or a device is refused, not waited for."""
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise TerretError("unreadable-file", f"{path} is not a regular file.", "Name a file.")
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise TerretError("missing-file", f"{path} does not exist.", "Check the path.") from None
    except OSError as error:
        raise TerretError(
            "unreadable-file", f"{path} cannot be read: {error.strerror}.", "Check the path and its permissions."
        ) from None
    if len(data) > limit:
        raise TerretError("file-too-large", f"{path} is larger than {limit:,} bytes.", "Shorten or split it.")
    return data


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    return decode_text(read_bytes(path, limit), str(path))
