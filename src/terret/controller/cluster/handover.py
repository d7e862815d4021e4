"""The controller's side of the way to the gateway: which resources it still has to hand over, and when."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Mapping

from terret.control.policy import DEFAULT_POLICY
from terret.control.store import Kind
from terret.controller.cluster.cache import Cache
from terret.controller.cluster.documents import Document, Key, is_finished
from terret.runtimes.catalogue import CATALOGUE

GRACE_SECONDS = 5.0
"""How long a run waits for an Agent, Policy or runtime that may come later in the same file."""

_WORK = ("AgentRun", "HarnessSession")


class Handover:
    """For one connection. It begins with everything, so neither side has to remember anything of the last."""

    def __init__(self, caches: Mapping[Kind, Cache], send: Callable[[Document], Awaitable[None]]) -> None:
        self._caches, self._send = caches, send
        kinds: list[Kind] = [kind for kind in caches if kind != "Schedule"]
        self._changed: set[Key] = {(kind, name) for kind in kinds for name in caches[kind].documents}
        self._handed: dict[Key, Document] = {}
        """The metadata that each had, without the version that a new status changes."""
        self._waiting: dict[Key, float] = {}
        self._woken = asyncio.Event()

    def note(self, key: Key) -> None:
        if key[0] != "Schedule":
            self._changed.add(key)
            self._woken.set()

    async def keep_up(self) -> None:
        while True:
            soonest = min(self._waiting.values(), default=None)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), soonest and soonest - time.monotonic())
            await self.hand_over()

    async def hand_over(self, whole: bool = False) -> None:
        self._woken.clear()
        keys, self._changed = self._changed | {*self._waiting}, set()
        wanted = {key: self._wanted(key) for key in keys if key[0] in _WORK}
        await self._hold_back(wanted)
        # These are read last, so that they are at least as new as the work that names them.
        keys |= {key for key in self._changed if key[0] not in _WORK}
        wanted |= {key: self._wanted(key) for key in keys if key[0] not in _WORK}
        kept = [document["metadata"]["uid"] for document in wanted.values() if document] if whole else None
        documents, gone = [], []
        for key, document in wanted.items():
            before = self._handed.pop(key, None)
            if before and (not document or document["metadata"]["uid"] != before["uid"]):
                gone.append(before["uid"])
            if document and key not in self._waiting:
                self._handed[key] = document["metadata"] | {"resourceVersion": ""}
                documents += [document] * (self._handed[key] != before)
        if documents or gone or whole:
            await self._send({"documents": sorted(documents, key=_age), "gone": gone, "kept": kept})

    def _wanted(self, key: Key) -> Document | None:
        """The gateway has no more use for a run whose end is on record in the cluster."""
        document = self._caches[key[0]].documents.get(key[1])
        return (
            None if not document or is_finished(document) or "deletionTimestamp" in document["metadata"] else document
        )

    async def _hold_back(self, work: Mapping[Key, Document | None]) -> None:
        """Each kind has a watch of its own, so a run can arrive before what was applied ahead of it."""
        read: dict[Key, Document | None] = {}
        waited, self._waiting = self._waiting, {}
        for key, document in work.items():
            if document and document["metadata"]["uid"] != self._handed.get(key, {}).get("uid"):
                until = waited.get(key, time.monotonic() + GRACE_SECONDS)
                if not await self._has_references(document["spec"], read) and time.monotonic() < until:
                    self._waiting[key] = until

    async def _has_references(self, spec: Document, read: dict[Key, Document | None]) -> bool:
        async def find(kind: Kind, name: str) -> Document | None:
            if (kind, name) not in read:
                read[kind, name] = await self._caches[kind].caught_up(name)
            return read[kind, name]

        agent = await find("Agent", spec["agentRef"]) if "agentRef" in spec else {"spec": {"policyRef": DEFAULT_POLICY}}
        if agent is None:
            return False
        policy, runtime = agent["spec"].get("policyRef"), _runtime(spec) or agent["spec"].get("runtimeRef")
        has_policy = not policy or await find("Policy", policy) or policy == DEFAULT_POLICY
        return bool(has_policy and (not runtime or runtime in CATALOGUE or await find("AgentRuntime", runtime)))


def _runtime(spec: Document) -> str | None:
    """The spec has not been checked yet, and may have Sympozium's form."""
    try:
        name = spec.get("runtimeRef") or spec["task"]["parameters"]["runtime"]
    except (KeyError, TypeError):
        return None
    return name if isinstance(name, str) and name.replace("-", "").replace(".", "").isalnum() else None


def _age(document: Document) -> tuple[str, int]:
    return document["metadata"]["creationTimestamp"], int(document["metadata"]["resourceVersion"])
