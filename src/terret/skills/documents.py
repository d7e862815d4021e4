"""Records, states and reviews as the JSON that the command line and the studio give."""

from dataclasses import asdict

from terret.skills.candidates import Candidate
from terret.skills.changes import Changes
from terret.skills.lock_format import record_json
from terret.skills.records import Record, SkillRecord
from terret.skills.review import DISCLAIMER, Review
from terret.skills.status import Status
from terret.skills.store import Store


def record_document(record: Record) -> dict[str, object]:
    kind = "skill" if isinstance(record, SkillRecord) else "mcp-server"
    return {"name": record.name, "kind": kind} | {k: v for k, v in record_json(record).items() if k != "files"}


def status_document(status: Status) -> dict[str, object]:
    state = {"state": status.state, "message": status.message, "updateWaiting": status.update_waiting}
    return record_document(status.record) | state


def review_document(candidate: Candidate, review: Review, changes: Changes | None) -> dict[str, object]:
    changed = {_camel(key): value for key, value in asdict(changes).items()} if changes else None
    about = {"stage": candidate.stage, "folder": folder_to_read(candidate), "changes": changed, "notice": DISCLAIMER}
    return record_document(candidate.record) | asdict(review) | about


def folder_to_read(candidate: Candidate) -> str | None:
    if not isinstance(candidate.record, SkillRecord) or not candidate.content:
        return None
    copy = Store(candidate.shelf).copy_path(candidate.record)
    path = copy if candidate.stage == "quarantined" else candidate.content.path
    return str(path) if path else None


def _camel(key: str) -> str:
    first, *rest = key.split("_")
    return first + "".join(map(str.title, rest))
