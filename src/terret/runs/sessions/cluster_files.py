"""What the gateway keeps for a session beside its stretches: its repository, and which folders of its claim count."""

import os
import re
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from terret.backends.kubernetes.session import KEPT_PREFIX
from terret.base.digests import digest_bytes, digest_json
from terret.base.files import remove_tree, write_atomic
from terret.base.records import read_record, write_record
from terret.control.store import Resource
from terret.runs.cluster import arrival, parcel
from terret.runs.execution import Execution
from terret.runs.supplies.repositories import make_repository
from terret.runtimes.description import SESSION_STATE

_VERSION = 1
_STATE_MARK = ".terret-volume"
_STATE_NAME = re.compile(rf"{KEPT_PREFIX}state-[0-9a-f]{{12}}")


@dataclass(frozen=True)
class SessionFiles:
    resource: Resource

    @property
    def sent(self) -> Path:
        """Its path never changes, since some runtimes find a conversation by the folder that it was held in."""
        return self._folder / "sent"

    @property
    def repository(self) -> Path:
        return self.sent / parcel.REPOSITORY

    @property
    def uploaded(self) -> bool:
        return (self.sent / parcel.RECORD).exists()

    @property
    def sender(self) -> str | None:
        """Stands for the user and the repository whose files it works on."""
        return self._read().get("sender")

    @property
    def source(self) -> str:
        if git := self.resource.spec.get("workspace", {}).get("git"):
            return str(git["url"])
        return str(self._read().get("source") or "an empty repository")

    def provide(self, stop: threading.Event) -> None:
        """Makes the repository that the spec names, unless there is one. Raises RunError."""
        workspace = self.resource.spec.get("workspace", {})
        if "upload" not in workspace:
            make_repository(workspace.get("git"), self.repository, stop)
        elif not self.uploaded:
            self.take_upload(workspace["upload"], None, "the files that were sent")

    def take_upload(self, upload: str, sender: str | None, source: str) -> None:
        """No stretch may be live, or hold changes."""
        arrived = arrival.claim_upload(upload, self.resource.uid)
        self._write(upload=upload, sender=sender, source=source)
        remove_tree(self.sent)
        arrived.rename(self.sent)

    def keep_script(self, text: str) -> str:
        """Returns the model that it is."""
        file = self._folder / "scripts" / f"{digest_bytes(text.encode(errors='replace'))[-12:]}.yaml"
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(file, text.encode(errors="replace"))
        return f"script:{file}"

    def has_script(self, model: str | None) -> bool:
        return any(model == f"script:{file}" for file in self._folder.glob("scripts/*.yaml"))

    def copy_folder(self, execution: Execution) -> str:
        """The claim's folder for the copy.

        A pod goes on in it as it is, with ignored files, commits and whatever the gateway never got. So when the agent
        is to see other files than before, it gets a new one, which is filled from the last changes that came back.
        """
        run, record = execution.run, self._read()
        held = sorted(
            os.fsencode(path.relative_to(run.agent_copy.held)).hex() for path in run.agent_copy.held.rglob("*")
        )
        permissions = execution.ready.permissions
        view = digest_json([record.get("upload"), execution.resolution.runtime.name, permissions.tools, held])
        number = record.get("copies", 0) + (record.get("view") != view)
        self._write(view=view, copies=number)
        return f"{KEPT_PREFIX}files-{number}"

    def remove(self) -> None:
        remove_tree(self._folder)

    @property
    def _folder(self) -> Path:
        assert self.resource.folder
        return self.resource.folder

    def _read(self) -> dict[str, Any]:
        return read_record(self._folder / "session.json", _VERSION)

    def _write(self, **changes: object) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        write_record(self._folder / "session.json", _VERSION, self._read() | changes)


def state_folder(execution: Execution) -> tuple[Path, str]:
    """An adapter's /tmp, and the claim's folder for it. Its name is kept as the conversation, and forgotten with it."""
    state = execution.ready.surroundings.home.source / SESSION_STATE
    state.mkdir(parents=True, exist_ok=True)
    mark = state / _STATE_MARK
    if not (mark.is_file() and _STATE_NAME.fullmatch(mark.read_text(errors="replace"))):
        mark.write_text(f"{KEPT_PREFIX}state-{os.urandom(6).hex()}")
    return state, mark.read_text()
