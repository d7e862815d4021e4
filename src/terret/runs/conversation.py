"""Carrying an agent's conversation from one run to the next."""

import os
import shutil
from pathlib import Path

from terret.base.files import crosses_link, remove_tree
from terret.runs.store import Run

_MAX_BYTES = 256 * 1024 * 1024


def keep_conversation(run: Run, home: Path, folder: str) -> None:
    """Stores the regular files under `folder` of an agent's home. The agent wrote them, so no link is followed."""
    remove_tree(run.conversation)
    if crosses_link(home, folder):
        return
    room = _MAX_BYTES
    for parent, _, names in os.walk(home / folder):
        for source in (Path(parent, name) for name in names):
            if source.is_symlink() or not source.is_file() or not os.access(source, os.R_OK):
                continue
            room -= source.stat().st_size
            if room < 0:
                remove_tree(run.conversation)
                run.warn("The conversation is too large to keep; `--continue` will go on from the files alone.")
                return
            target = run.conversation / source.relative_to(home)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)


def resume_conversation(earlier: Run, runtime: str, home: Path) -> str | None:
    """Puts an earlier run's conversation into a new home, and returns its session if this runtime can read it."""
    if earlier.receipt["resolved"]["runtime"] != runtime or not earlier.conversation.is_dir():
        return None
    shutil.copytree(earlier.conversation, home, dirs_exist_ok=True)
    return earlier.details.get("sessionId")


def recap(earlier: Run, prompt: str) -> str:
    """The prompt for an agent that could not be given the conversation itself."""
    tasks = "\n\nThen:\n\n".join([*earlier.details["earlierPrompts"], earlier.receipt["prompt"]])
    return (
        f"An agent was given this task, and its changes are in the files:\n\n{tasks}\n\n"
        f"It answered:\n\n{earlier.receipt['result']}\n\nThe task now is:\n\n{prompt}"
    )
