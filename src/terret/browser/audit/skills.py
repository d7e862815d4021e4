"""The two skills that go with the audit."""

import os
import posixpath
from pathlib import Path

from terret.base.errors import RefusedError
from terret.base.files import crosses_link
from terret.hub.shipped import shipped_names, shipped_text
from terret.skills.shelf import SKILLS_FOLDER

_TEMPLATES = "resilience"


def write_skills(root: Path) -> dict[str, list[str]]:
    """As the repository's own, which need no trust. A folder that exists is kept as it is."""
    if crosses_link(root, SKILLS_FOLDER):
        raise RefusedError("linked-folder", f"{SKILLS_FOLDER} lies behind a symbolic link.", "Make it a real folder.")
    outcome: dict[str, list[str]] = {"created": [], "kept": []}
    for name in shipped_names(_TEMPLATES):
        folder = f"{SKILLS_FOLDER}/{posixpath.dirname(name)}"
        if os.path.lexists(root / folder):
            outcome["kept"].append(folder)
            continue
        try:
            (root / folder).mkdir(parents=True)
            (root / SKILLS_FOLDER / name).write_text(shipped_text(f"{_TEMPLATES}/{name}"), encoding="utf-8")
        except OSError as error:
            message = f"{folder} cannot be written: {error.strerror}."
            raise RefusedError("unwritable", message, f"Check that {SKILLS_FOLDER} is a folder of yours.") from None
        outcome["created"].append(folder)
    return outcome
