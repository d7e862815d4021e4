"""Finding files by name and by content. Both skip what git ignores, unless they are pointed right at it."""

import asyncio
import contextlib
import fnmatch
import heapq
import os
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path

from terret.base.git import git, git_line, split_paths
from terret.runtimes.builtin.tools.results import MAX_OUTPUT_CHARS, ToolError

_MAX_FILES = 300
_MAX_MATCHES = 200
_MAX_ALTERNATIVES = 100
_MATCH_CHARS = 300
_RECORD_BYTES = 8192
_SEARCH_SECONDS = 60


def glob(working_folder: Path, folder: Path, pattern: str) -> str:
    if not folder.is_dir():
        raise ToolError(f"{folder} is not a folder.")
    # Starting at the pattern's fixed part is faster, and lets it name an absolute or an ignored folder.
    if fixed := re.match(r"[^*?\[{]*/", pattern):
        folder, pattern = folder / fixed[0], pattern[fixed.end() :] or "**"
    patterns = [each.split("/") for each in _alternatives(pattern, anywhere=not fixed)]
    found = (name for name in _files(folder) if any(_matches(name.split("/"), each) for each in patterns))
    first = heapq.nsmallest(_MAX_FILES + 1, found) if folder.is_dir() else []
    lines = [_shown(working_folder, folder / name) for name in first[:_MAX_FILES]]
    if len(first) > _MAX_FILES:
        lines.append(f"[Only the first {_MAX_FILES} files are shown. Narrow the pattern.]")
    return "\n".join(lines) or "No files match."


async def search(working_folder: Path, path: Path, pattern: str, only: str, ignore_case: bool) -> str:
    """Runs `git grep`, because a process can be stopped in the middle of a slow expression and `re` cannot."""
    path = path.resolve(strict=True)
    if path.is_dir():
        folder, skips = path, not await asyncio.to_thread(_is_ignored, path)
        paths = [f":(glob){each}" for each in _alternatives(only, anywhere=True)] if only else []
    else:
        folder, skips, paths = path.parent, False, [f":(literal){path.name}"]
    options = ["--no-index", "--exclude-standard" if skips else "--no-exclude-standard", "-I", "-n", "-z"]
    options += ["--no-color", "--no-column", "--no-full-name", *(["-i"] if ignore_case else []), "-e", pattern]
    try:
        async with asyncio.timeout(_SEARCH_SECONDS):
            try:
                return await _grep(working_folder, folder, ["-P", *options, "--", *paths])
            except ToolError as error:
                if "USE_LIBPCRE" not in str(error):
                    raise
                return await _grep(working_folder, folder, ["-E", *options, "--", *paths])
    except TimeoutError:
        raise ToolError(f"the search took over {_SEARCH_SECONDS} seconds. Narrow the path or the pattern.") from None


async def _grep(working_folder: Path, folder: Path, options: list[str]) -> str:
    process = await asyncio.create_subprocess_exec(
        *("git", "grep", *options),
        cwd=folder,
        env={**os.environ, "LC_ALL": "C.UTF-8"},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    assert process.stdout and process.stderr
    complaints = asyncio.create_task(process.stderr.read())
    lines: list[str] = []
    size = 0
    try:
        async for record in _records(process.stdout):
            if len(lines) == _MAX_MATCHES or size > MAX_OUTPUT_CHARS:
                return "\n".join([*lines, f"[Only the first {len(lines)} matches are shown. Narrow the search.]"])
            if len(fields := record.decode(errors="replace").split("\0", 2)) == 3:
                name, number, text = fields[0], fields[1], fields[2].rstrip()
                text = text if len(text) <= _MATCH_CHARS else text[:_MATCH_CHARS] + " [...]"
                lines.append(f"{_shown(working_folder, folder / name)}:{number}:{text}")
                size += len(lines[-1])
        if await process.wait() not in (0, 1):
            raise ToolError((await complaints).decode(errors="replace").strip().removeprefix("fatal: "))
        return "\n".join(lines) or "No matches."
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await asyncio.gather(process.stdout.read(), complaints, process.wait(), return_exceptions=True)


async def _records(stream: asyncio.StreamReader) -> AsyncIterator[bytes]:
    """The start of each line of `stream`."""
    pending = b""
    while chunk := await stream.read(1 << 16):
        *whole, pending = (line[:_RECORD_BYTES] for line in (pending + chunk).split(b"\n"))
        for line in whole:
            yield line


def _files(folder: Path) -> Iterator[str]:
    if git_line(folder, "rev-parse", "--is-inside-work-tree", check=False) != "true" or _is_ignored(folder):
        for parent, folders, names in os.walk(folder):
            folders[:] = [name for name in folders if name != ".git"]
            yield from (os.path.relpath(os.path.join(parent, name), folder) for name in names)
        return
    for name in set(split_paths(git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))):
        path = os.path.join(folder, name)
        if os.path.islink(path) or os.path.isfile(path):
            yield name
        elif os.path.exists(os.path.join(path, ".git")) and name != "./":
            yield from (f"{name.rstrip('/')}/{inner}" for inner in _files(Path(path)))


def _is_ignored(folder: Path) -> bool:
    inside = git_line(folder, "rev-parse", "--show-prefix", check=False).rstrip("/")
    return bool(inside and git(folder.resolve().parent, "check-ignore", "--", folder.resolve().name, check=False))


def _alternatives(pattern: str, anywhere: bool) -> list[str]:
    """Expands braces. With `anywhere`, a pattern that names no folder matches at any depth."""
    done, pending = [], [pattern.removeprefix("./")]
    while pending:
        each = pending.pop()
        if braces := re.search(r"\{([^{}]*,[^{}]*)\}", each):
            pending += [each[: braces.start()] + choice + each[braces.end() :] for choice in braces[1].split(",")]
        else:
            done.append(f"**/{each}" if anywhere and "/" not in each else each)
        if len(done) > _MAX_ALTERNATIVES:
            raise ToolError("the pattern has too many alternatives.")
    return done


def _matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    if not pattern or not parts:
        return not pattern and not parts
    if pattern[0] == "**":
        return len(pattern) == 1 or any(_matches(parts[skip:], pattern[1:]) for skip in range(len(parts)))
    return (parts[0] == pattern[0] or fnmatch.fnmatchcase(parts[0], pattern[0])) and _matches(parts[1:], pattern[1:])


def _shown(working_folder: Path, path: Path) -> str:
    return str(path.relative_to(working_folder) if path.is_relative_to(working_folder) else path)
