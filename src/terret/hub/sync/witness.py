"""Evidence, other than the record, that something is sync's to replace or delete.

Anyone can write a record that names a person's skill or setting with the right digest. So a claim counts only if the
thing bears sync's mark, or this checkout wrote it, or git has it and could bring it back.
"""

from dataclasses import replace
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.git import find_repository, git, split_paths
from terret.hub.layout import folders_down_to
from terret.hub.sync.disk import LITTER, is_intact
from terret.hub.sync.record import Key, Owned, SyncRecord, read_sync_record, write_sync_record

_FILE = "terret-sync.json"
"""This checkout's own record. It is in the git folder, where a clone cannot put one."""


class Witness:
    """`claims` is the repository's record, with all else that this checkout wrote and that is still there."""

    def __init__(self, root: Path, record: SyncRecord) -> None:
        self._folder = find_repository(root).git_dir
        try:
            self._local = read_sync_record(self._folder, _FILE)
        except TerretError:
            self._local = SyncRecord()
        self._written = {_seal(owned, owned.digest) for owned in self._local.owned}
        places = {owned.place for owned in record.owned}
        forgotten = [owned for owned in self._local.owned if owned.place not in places and is_intact(root, owned)]
        self.claims = SyncRecord(record.vendors, (*record.owned, *forgotten), record.created | self._local.created)
        self._in_git: set[str] = set()
        if unproven := {claim.path for claim in record.owned if not self.confirms(claim)}:
            self._in_git = _unchanged_in_git(root, unproven)

    def wrote(self, owned: Owned, digest: str) -> bool:
        """Whether this checkout put content with this digest in the place of `owned`."""
        return _seal(owned, digest) in self._written

    def confirms(self, claim: Owned) -> bool:
        return _is_marked(claim) or claim.path in self._in_git or self.wrote(claim, claim.digest)

    def note(self, owned: Owned) -> None:
        self._written.add(_seal(owned, owned.digest))

    def intend(self, planned: SyncRecord) -> None:
        """Notes what is about to be written. If sync is killed, the next one still knows it for its own."""
        owned = {*self._local.owned, *(owned for owned in planned.owned if self.wrote(owned, owned.digest))}
        self._local = SyncRecord(planned.vendors, tuple(sorted(owned)), self._local.created | planned.created)
        write_sync_record(self._folder, self._local, _FILE)

    def save(self, record: SyncRecord) -> None:
        local = replace(record, owned=tuple(owned for owned in record.owned if self.wrote(owned, owned.digest)))
        if not local.owned:
            (self._folder / _FILE).unlink(missing_ok=True)
        elif local != self._local:
            write_sync_record(self._folder, local, _FILE)


def _is_marked(claim: Owned) -> bool:
    """A link holds nothing that could be lost."""
    return claim.kind in ("file", "link") or (claim.kind == "entry" and claim.path.endswith(".md"))


def _seal(owned: Owned, digest: str) -> tuple[str, Key, str]:
    return owned.path, owned.key, digest


def _unchanged_in_git(root: Path, paths: set[str]) -> set[str]:
    def listed(*options: str) -> set[str]:
        files = split_paths(git(root, "--literal-pathspecs", "ls-files", "-z", *options, "--", *sorted(paths)))
        return {step for file in files for step in folders_down_to(file)}

    return paths & (listed("--cached") - listed("--modified", "--others", *(f"--exclude={name}" for name in LITTER)))
