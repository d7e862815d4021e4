"""Carrying an agent's conversation from one run to the next."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from terret.base.digests import digest_bytes
from terret.base.files import crosses_link, remove_tree
from terret.runs.store import Run
from terret.runtimes.entry import Entry

_MAX_BYTES = 256 * 1024 * 1024


def keep_conversation(run: Run, home: Path, patterns: Sequence[str]) -> None:
    remove_tree(run.conversation)
    room = _MAX_BYTES
    for source in _regular_files(home, patterns):
        room -= source.stat().st_size
        if room < 0:
            remove_tree(run.conversation)
            run.warn("The conversation is too large to keep; `--continue` will go on from the files alone.")
            return
        target = run.conversation / source.relative_to(home)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)


def _regular_files(home: Path, patterns: Sequence[str]) -> Iterator[Path]:
    """The agent wrote them, so no link is followed."""
    for top in (path for pattern in patterns for path in home.glob(pattern)):
        if not crosses_link(home, top.relative_to(home).as_posix()):
            below = (Path(parent, name) for parent, _, names in os.walk(top) for name in names)
            yield from (f for f in (top, *below) if not f.is_symlink() and f.is_file() and os.access(f, os.R_OK))


def write_home_files(home: Path, files: Mapping[str, str]) -> None:
    """Replaces whatever an agent left at those paths, or on the way to them, and follows no link."""
    for name, text in files.items():
        for folder in (home / part for part in reversed(Path(name).parents[:-1])):
            if folder.is_symlink() or not folder.is_dir():
                folder.unlink(missing_ok=True)
                folder.mkdir()
        path = home / name
        if path.is_dir() and not path.is_symlink():
            remove_tree(path)
        path.unlink(missing_ok=True)
        path.write_text(text, encoding="utf-8")
        path.chmod(0o700 if text.startswith("#!") else 0o600)


def model_can_resume(earlier: Run, run: Run, entry: Entry) -> bool:
    return entry.resumes_on_any_model or earlier.receipt["resolved"]["model"] == run.receipt["resolved"]["model"]


def resume_conversation(earlier: Run, runtime: str, home: Path) -> str | None:
    """Puts an earlier run's conversation into a new home, and returns its session if this runtime can read it."""
    if earlier.receipt["resolved"]["runtime"] != runtime or not earlier.conversation.is_dir():
        return None
    shutil.copytree(earlier.conversation, home, dirs_exist_ok=True)
    return earlier.details.get("sessionId")


def preamble_due(run: Run, loaded: Run | None, preamble: str) -> str:
    """Empty if the conversation of the run `loaded`, which this one goes on with, already has these instructions."""
    if not preamble:
        return ""
    digest = run.details["preamble"] = digest_bytes(preamble.encode(errors="replace"))
    is_known = loaded and loaded.receipt["phase"] == "Succeeded" and loaded.details.get("preamble") == digest
    return "" if is_known else preamble


def recap(earlier: Run, prompt: str) -> str:
    """The prompt for an agent that could not be given the conversation itself."""
    tasks = "\n\nThen:\n\n".join([*earlier.details["earlierPrompts"], earlier.receipt["prompt"]])
    return (
        f"An agent was given this task, and its changes are in the files:\n\n{tasks}\n\n"
        f"It answered:\n\n{earlier.receipt['result']}\n\nThe task now is:\n\n{prompt}"
    )
