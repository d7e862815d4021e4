"""Reading, writing and editing text files. The model sees `\\n` and no byte order mark, and files keep their own."""

import codecs
import difflib
import errno
import io
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from terret.base.files import write_atomic
from terret.base.text import encoding_of, read_bytes
from terret.runtimes.builtin.tools.results import ToolError

_PAGE_CHARS = 50_000
_LINE_CHARS = 10_000
_FOLDER_ENTRIES = 500
_MAX_EDIT_BYTES = 16 * 1024 * 1024
_SNIFF_BYTES = 8192
_MARK = "\ufeff"


@dataclass(frozen=True)
class _Form:
    """How a file stores its text."""

    codec: str = "utf-8"
    mark: str = ""
    newline: str = "\n"

    def encode(self, text: str) -> bytes:
        return (self.mark + text).encode(self.codec, "surrogateescape")


def read(path: Path, offset: int, limit: int) -> str:
    """A page of the file, with no line numbers, so that the model can copy from it and the gateway can recognise it."""
    mode = path.stat().st_mode
    if stat.S_ISDIR(mode):
        return _listing(path)
    if not stat.S_ISREG(mode):
        raise ToolError(f"{path} is not a regular file.")
    page: list[str] = []
    number = size = 0
    with open(path, "rb") as file:
        start = file.peek(_SNIFF_BYTES)
        if _is_binary(start):
            raise ToolError(f"{path} is a binary file of {path.stat().st_size:,} bytes.")
        for number, line in enumerate(_lines(io.TextIOWrapper(file, encoding_of(start), "replace", "\n")), 1):
            if number < offset:
                continue
            if len(page) == limit or (size := size + len(line)) > _PAGE_CHARS:
                return "".join(page) + f"\n[Lines {offset}-{number - 1}. More follows: use offset={number}.]"
            page.append(line)
    if number and not page:
        raise ToolError(f"{path} has only {number} lines.")
    return "".join(page) or "[The file is empty.]"


def write(path: Path, content: str) -> None:
    form = _Form()
    if path.is_file() and path.stat().st_size <= _MAX_EDIT_BYTES and not _is_binary(data := path.read_bytes()):
        form, _ = _decode(data)
    if form.newline != "\n":
        content = _with_newline(content, form.newline)
    _store(path, form.encode(content.removeprefix(form.mark)))


def edit(path: Path, old: str, new: str, replace_all: bool) -> str:
    """Replaces `old`, leaves every other byte as it was, and says where the change is."""
    if _is_binary(data := read_bytes(path, _MAX_EDIT_BYTES)):
        raise ToolError(f"{path} is a binary file.")
    if old == new:
        raise ToolError("old_string and new_string are the same.")
    form, text = _decode(data)
    pattern = re.compile(r"\r?\n".join(re.escape(line) for line in re.split(r"\r?\n", old)))
    if not (first := pattern.search(text)):
        raise ToolError(f"old_string is not in {path}. {_nearest(text, old)}")
    line = text.count("\n", 0, first.start()) + 1
    # A second match may overlap the first, but the `\n` of the same `\r\n` is not one.
    after = first.start() + (2 if first[0].startswith("\r\n") else 1)
    if not replace_all and (second := pattern.search(text, after)):
        other = text.count("\n", 0, second.start()) + 1
        raise ToolError(
            f"old_string is in {path} more than once, first at lines {line} and {other}. "
            "Add the lines around it, or set replace_all."
        )
    new = _with_newline(new, form.newline)
    text, count = pattern.subn(lambda _: new, text)
    _store(path, form.encode(text))
    return f"at line {line}" if count == 1 else f"in {count} places"


def _lines(file: io.TextIOWrapper) -> Iterator[str]:
    """The lines of a file, in bounded memory however long they are."""
    while line := file.readline(_LINE_CHARS):
        cut, rest = 0, line
        while not rest.endswith("\n") and (rest := file.readline(1 << 20)):
            cut += len(rest)
        yield f"{line}[... {cut:,} more characters in this line]\n" if cut else line.replace("\r\n", "\n")


def _listing(folder: Path) -> str:
    names = sorted(entry.name + "/" * entry.is_dir() for entry in os.scandir(folder))
    more = [f"[{len(names) - _FOLDER_ENTRIES:,} more entries.]"] if len(names) > _FOLDER_ENTRIES else []
    return "\n".join(names[:_FOLDER_ENTRIES] + more) or "[The folder is empty.]"


def _is_binary(data: bytes) -> bool:
    return encoding_of(data) == "utf-8-sig" and b"\0" in data[:_SNIFF_BYTES]


def _decode(data: bytes) -> tuple[_Form, str]:
    codec = encoding_of(data).removesuffix("-sig")
    if codec != "utf-8":
        codec += "-le" if data.startswith(codecs.BOM_LE) else "-be"
    text = data.decode(codec, "surrogateescape")
    newline = "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"
    return _Form(codec, _MARK if text.startswith(_MARK) else "", newline), text.removeprefix(_MARK)


def _with_newline(text: str, newline: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", newline)


def _nearest(text: str, old: str) -> str:
    """Shows the lines that the model most likely meant, which saves it a read."""
    lines, wanted = text.replace("\r\n", "\n").split("\n", 20_000)[:20_000], old.strip("\n").split("\n")
    keys, wanted_keys = ([" ".join(line[:200].split()) for line in each] for each in (lines, wanted))
    at, within, size = difflib.SequenceMatcher(lambda key: not key, keys, wanted_keys).find_longest_match()
    if not (size and any(keys[at : at + size])):
        longest = max(wanted_keys, key=len)
        if not longest or not (close := difflib.get_close_matches(longest, keys, n=1, cutoff=0.7)):
            return "Read the file again."
        at, within = keys.index(close[0]), wanted_keys.index(longest)
    start = max(0, at - within)
    return f"The nearest text, from line {start + 1}:\n" + "\n".join(lines[start : start + len(wanted)])


def _store(path: Path, data: bytes) -> None:
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ToolError(f"{path} is not a regular file.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # Replacing a file needs no permission on the file itself.
        if target.exists():
            os.close(os.open(target, os.O_WRONLY))
        write_atomic(target, data)
    except OSError as error:
        advice = " Say what you would change instead." if error.errno == errno.EROFS else ""
        raise ToolError(f"{path} cannot be written: {error.strerror}.{advice}") from None
