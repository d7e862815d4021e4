"""The gateway's copy of the custom resources: what the controller hands over, and what is reported back."""

import contextlib
import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from terret.base.errors import RefusedError
from terret.base.locations import terret_home
from terret.control.chats import made_by_terret
from terret.control.memory import remove_orphaned_memory
from terret.control.schema import KINDS, FieldError
from terret.control.store import Resource, Store, editing
from terret.controller.cluster.documents import CLAIM, ECHO, Document, Key, invalid_status, read_document
from terret.controller.cluster.reports import report
from terret.controller.cluster.worker import started_before
from terret.controller.run_status import failed_status
from terret.runs.supplies.scripts import scripts_folder

WORKSPACES = "workspaces"
HANDED_OVER = threading.Event()
"""Until it is set, the store may hold a Policy that has changed while the gateway was down."""
UP_TO_DATE = threading.Event()
"""While it is clear, no controller would tell of a changed Policy, and so nothing new is admitted."""

_DENIES_ALL = {"models": ["nothing: the Policy is invalid, and its status says why"]}


class Mirror:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.takes = 0
        self._followers = 0
        self._invalid: dict[str, Document] = {}
        """Their reports, by uid."""

    def take(self, documents: Sequence[Document], gone: Collection[str], kept: Collection[str] | None) -> None:
        """Stores the documents and drops the uids that are `gone`, or all but those `kept`, in one transaction."""
        read = [(document, _read(document)) for document in documents]
        with self._lock, editing() as store:
            if kept is None and not self.takes:  # a run must not arrive without the Policy that was lost
                raise RefusedError("restarted", "The gateway has restarted.", "Hand everything over again.")
            stored = [resource for kind in KINDS for resource in store.list(kind)]
            known = {*self._invalid, *(resource.uid for resource in stored)}
            dropped = set(gone) if kept is None else known - set(kept)
            for resource in (resource for resource in stored if resource.uid in dropped):
                store.delete(resource.kind, resource.name)
            self._invalid = {uid: found for uid, found in self._invalid.items() if uid not in dropped}
            for document, outcome in read:
                self._put(store, document, outcome)
            self.takes += 1
        HANDED_OVER.set()
        if kept is not None and self._followers:
            UP_TO_DATE.set()
        remove_orphaned_memory()

    @contextlib.contextmanager
    def followed(self) -> Iterator[None]:
        """For as long as a controller reads the reports. It begins with that, and then hands everything over."""
        self._followers += 1
        try:
            yield
        finally:
            self._followers -= 1
            if not self._followers:
                UP_TO_DATE.clear()

    def reports(self) -> dict[Key, Document]:
        with self._lock:
            if not self.takes:
                return {}
            with editing() as store:
                stored = [resource for kind in KINDS for resource in store.list(kind)]
            invalid = [*self._invalid.values()]
        runtimes = {resource.name: resource for resource in stored if resource.kind == "AgentRuntime"}
        found = {(resource.kind, resource.name): report(resource, runtimes) for resource in stored}
        for problem in invalid:
            key = problem["kind"], problem["name"]
            found[key] = problem | {"status": found.get(key, {}).get("status", {}) | problem["status"]}
        return found

    def _put(self, store: Store, document: Document, new: Resource | FieldError) -> None:
        kind, (name, uid) = document["kind"], (document["metadata"][key] for key in ("name", "uid"))
        if (old := store.get(kind, name)) and old.uid != uid:
            store.delete(kind, name)
            old = None
        self._invalid.pop(uid, None)
        if old and kind == "AgentRun":
            return
        if isinstance(new, Resource) and old and kind == "HarnessSession":
            new = _changed_session(old, new)
        elif isinstance(new, Resource):
            new = _arrived(new, CLAIM in document.get("status", {}))
        if isinstance(new, Resource):
            store.put(new)
            return
        effect = "Its last valid spec stays in force." if old else ""
        if kind == "Policy":  # without it, or with its earlier spec, runs could do what it was meant to forbid
            effect = "It denies every run."
            store.put(Resource(kind, name, _DENIES_ALL, uid=uid, metadata={"cluster": {"generation": 0}}))
        status = invalid_status(document["metadata"]["generation"], new, effect)
        if not old and kind in ("AgentRun", "HarnessSession"):
            status["phase"] = "Failed"
        self._invalid[uid] = {"kind": kind, "name": name, "uid": uid, "status": status}


def _read(document: Document) -> Resource | FieldError:
    try:
        resource = read_document(document, scripts_folder())
    except FieldError as error:
        return error
    handed = {"generation": resource.generation, "desiredState": resource.spec.get("desiredState")}
    folder = terret_home() / WORKSPACES / resource.uid
    return replace(resource, folder=folder, metadata=resource.metadata | {"cluster": handed})


def _arrived(new: Resource, claimed: bool) -> Resource:
    if new.kind == "AgentRun" and claimed:
        return replace(new, status={key: value for key, value in failed_status(started_before()).items() if value})
    return replace(new, status={"phase": "Pending"}) if new.kind in ("AgentRun", "HarnessSession") else new


def _changed_session(old: Resource, new: Resource) -> Resource | FieldError:
    """What the gateway chose for it holds, unless a user has changed that very thing."""
    for key in ("agentRef", "workspace", *["runtimeRef"] * (not made_by_terret(old))):
        if old.spec.get(key) != new.spec.get(key):
            return FieldError(("spec", key), "cannot change", "Change it back, or make another HarnessSession.")
    handed, annotations = old.metadata["cluster"], new.annotations
    generation, _, echoed = annotations.get(ECHO, "").partition(" ")
    unseen = generation.isdecimal() and int(generation[:18]) > handed["generation"]
    chosen_by_user = new.spec["desiredState"] != (echoed if unseen else handed["desiredState"])
    spec = new.spec | {"desiredState": (new if chosen_by_user else old).spec["desiredState"]}
    kept = {"annotations": old.annotations | annotations}
    return replace(new, spec=spec, metadata=new.metadata | kept)
