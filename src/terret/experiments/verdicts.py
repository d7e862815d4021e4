"""Reading the comparisons below a folder. Ids are looked up among those found, and no link is followed."""

import contextlib
import os
import re
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from terret.base.digests import digest_bytes
from terret.base.errors import TerretError, error_json
from terret.base.files import crosses_link
from terret.base.text import decode_text, read_bytes
from terret.base.times import time_text
from terret.experiments.compare import VERDICT
from terret.experiments.report import HEADLINES, advice
from terret.experiments.runner import DESIGN, LOCK, SIDES
from terret.experiments.trial import PATCH, RECEIPT
from terret.experiments.verdict_format import parse_object, parse_verdict

MAX_PATCH_BYTES = 1024 * 1024
_MAX_FILE_BYTES = 64 * 1024 * 1024
_MAX_DEPTH = 3
_MAX_FOLDERS = 5000
_PLAIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_SUMMARY = ("status", "reason", "axis", "complete", "effect", "interval", "pairs", "plannedPairs")


@dataclass(frozen=True)
class _Found:
    id: str
    name: str
    folder: Path
    changed: float


def default_evidence(folder: Path) -> Path:
    """Where `terret compare` writes when run in `folder`. A link there may have come with the repository."""
    if (evidence := folder / "comparisons").is_symlink():
        raise TerretError("outside-folder", f"{evidence} is a link.", "To read it, name it with `--evidence DIR`.")
    return evidence


def list_comparisons(evidence: Path, offset: int, limit: int) -> dict[str, Any]:
    """Newest first. One that cannot be read has a `problem` and no `verdict`."""
    found, truncated = _search(evidence)
    rows = [_describe(each) for each in found[offset : offset + limit]]
    for row in rows:
        row["verdict"] = row["verdict"] and {key: row["verdict"][key] for key in _SUMMARY}
    return {"folder": str(evidence), "total": len(found), "truncated": truncated, "comparisons": rows}


def read_comparison(evidence: Path, comparison_id: str) -> dict[str, Any]:
    described = _describe(_find(evidence, comparison_id))
    verdict = described["verdict"]
    return described | {"headline": verdict and HEADLINES[verdict["status"]], "advice": verdict and advice(verdict)}


def read_trial_files(evidence: Path, comparison_id: str, pair: str, variant: str) -> dict[str, Any]:
    """The receipt and the start of the patch. The paths that a verdict gives for them are not trusted, so not used."""
    folder = _find(evidence, comparison_id).folder
    trial = f"trials/{pair:0>3}-{variant}"
    if variant not in SIDES or not re.fullmatch(r"[0-9]{1,6}", pair) or not os.path.isdir(folder / trial):
        message = f"{comparison_id} has no files for that trial."
        raise TerretError("unknown-trial", message, "Copy the comparison's whole folder, with `trials/`.")
    files: dict[str, Any] = {"receipt": None, "patch": None, "patchTruncated": False, "problems": []}
    try:
        files["receipt"] = parse_object(decode_text(_read(folder, f"{trial}/{RECEIPT}"), RECEIPT), RECEIPT)
    except TerretError as error:
        files["problems"].append(error.message)
    try:
        patch = _read(folder, f"{trial}/{PATCH}")
        files["patch"] = patch[:MAX_PATCH_BYTES].decode(errors="replace")
        files["patchTruncated"] = len(patch) > MAX_PATCH_BYTES
    except TerretError as error:
        files["problems"].append(error.message)
    return {"folder": str(folder / trial), **files}


def _find(evidence: Path, comparison_id: str) -> _Found:
    if found := next((each for each in _search(evidence)[0] if each.id == comparison_id), None):
        return found
    message = f"There is no comparison {comparison_id!r:.80} in {evidence}."
    raise TerretError("unknown-comparison", message, "Choose one from the list of comparisons.")


def _search(evidence: Path) -> tuple[list[_Found], bool]:
    """Also says whether there were too many folders to search them all. `evidence` may itself be a comparison."""
    found, queue = [], deque([Path()])
    for _ in range(_MAX_FOLDERS):
        if not queue:
            break
        relative = queue.popleft()
        if (changed := _changed(evidence / relative)) is not None:
            name = relative.as_posix() if relative.parts else evidence.name
            found.append(_Found(_id(name), name, evidence / relative, changed))
        elif len(relative.parts) < _MAX_DEPTH:
            with contextlib.suppress(OSError), os.scandir(evidence / relative) as entries:
                queue += [relative / entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    return sorted(found, key=lambda each: (-each.changed, each.name)), bool(queue)


def _changed(folder: Path) -> float | None:
    """None unless it is a comparison's folder. Other tools also write a design.json, but no lock beside it."""
    with contextlib.suppress(OSError):
        return (folder / VERDICT).lstat().st_mtime
    with contextlib.suppress(OSError):
        return max((folder / name).lstat().st_mtime for name in (DESIGN, LOCK))
    return None


def _id(name: str) -> str:
    """One segment of an address. No plain name holds a `~`, so ids of the two forms cannot meet."""
    if _PLAIN_NAME.fullmatch(name):
        return name
    words = "-".join(re.findall(r"[A-Za-z0-9]+", name))[:60]
    return f"{words}~{digest_bytes(os.fsencode(name))[-12:]}"


def _describe(found: _Found) -> dict[str, Any]:
    changed = time_text(min(max(found.changed, 0), 2**37))
    row: dict[str, Any] = {"id": found.id, "name": found.name, "updatedAt": changed, "verdict": None, "problem": None}
    try:
        if not os.path.lexists(found.folder / VERDICT):
            resume = "Wait for it, or run the same `terret compare` again to resume it."
            raise TerretError("no-verdict", "It has no verdict yet: it is still running, or it was killed.", resume)
        row["verdict"] = parse_verdict(decode_text(_read(found.folder, VERDICT), VERDICT))
    except TerretError as error:
        row["problem"] = error_json(error)
    return row


def _read(folder: Path, relative: str) -> bytes:
    if crosses_link(folder, relative):
        raise TerretError("unreadable-file", f"{relative} is a link, or is behind one.", "Replace it with a copy.")
    return read_bytes(folder / relative, _MAX_FILE_BYTES)
