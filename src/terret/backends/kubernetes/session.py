"""What holds a chat session's pod: a Deployment, a Service and a network policy, around a claim that outlasts them."""

import contextlib
import re
import shlex
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from terret.backends.kubernetes import faults
from terret.backends.kubernetes.api import GROUP
from terret.backends.kubernetes.backend import Kubernetes
from terret.backends.kubernetes.inside.wire import ALIVE_PORT, VOLUMES
from terret.backends.kubernetes.layout import KEPT
from terret.backends.kubernetes.objects import Objects, reference_to
from terret.backends.kubernetes.pods import (
    FILES,
    LAUNCH_LABEL,
    Document,
    PodPlan,
    network_policy,
    pod_template,
    variables_secret,
)
from terret.backends.kubernetes.process import PodProcess
from terret.backends.kubernetes.workload import Workload
from terret.backends.sandbox import Door, Launch, Stream
from terret.base.errors import RunError

NAME_LABEL, UID_LABEL = f"{GROUP}/session", f"{GROUP}/session-uid"
KEPT_PREFIX = "kept-"
"""Starts the name of each folder of a claim. A pod removes those that it does not use."""

_CLAIM_SIZE = "5Gi"
_GRACE_SECONDS = 5
_LEAVING_SECONDS = 120
_LOOK_SECONDS = 0.25
_RUNNING = (("apps/v1", "Deployment"), ("v1", "Service"))


@dataclass(frozen=True)
class SessionOwner:
    """The HarnessSession. All its objects go when it is deleted."""

    name: str
    uid: str

    @property
    def object_name(self) -> str:
        """It fits a Service, and no later session of the same name has it."""
        return f"session-{self.name.replace('.', '-')[:40].rstrip('-')}-{self.uid[:6]}"

    @property
    def labels(self) -> dict[str, str]:
        return {NAME_LABEL: re.sub(r"[.-]+$", "", self.name[:63]), **self.selector}

    @property
    def selector(self) -> dict[str, str]:
        return {UID_LABEL: self.uid}

    def document(self, version: str, kind: str, spec: Document | None = None) -> Document:
        owner = {"apiVersion": f"{GROUP}/v1alpha1", "kind": "HarnessSession", "name": self.name, "uid": self.uid}
        metadata = {"name": self.object_name, "labels": self.labels, "ownerReferences": [owner]}
        return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec or {}}


def claim(owner: SessionOwner) -> Document:
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": _CLAIM_SIZE}}}
    return owner.document("v1", "PersistentVolumeClaim", spec)


def deployment(owner: SessionOwner, plan: PodPlan, kept: Mapping[Path, str]) -> Document:
    template = pod_template(plan)
    template["spec"]["terminationGracePeriodSeconds"] = _GRACE_SECONDS
    template["spec"]["securityContext"]["fsGroupChangePolicy"] = "OnRootMismatch"
    files = next(container for container in template["spec"]["containers"] if container["name"] == FILES)
    files["command"] = ["/bin/sh", "-c", f'{_clearing(kept)}; exec "$@"', "sh", *files["command"]]
    selector = {"matchLabels": {LAUNCH_LABEL: plan.name}}
    spec = {"replicas": 1, "strategy": {"type": "Recreate"}, "selector": selector, "template": template}
    return owner.document("apps/v1", "Deployment", spec)


def service(owner: SessionOwner) -> Document:
    """Messages travel over the link, so it leads only to a port that closes each connection unanswered."""
    ports = [{"name": "alive", "port": ALIVE_PORT}]
    return owner.document("v1", "Service", {"selector": owner.selector, "ports": ports})


def session_policy(owner: SessionOwner, plan: PodPlan, volume: Document) -> Document:
    """It is the claim's, since a deleted claim stays for as long as a pod uses it."""
    spec = network_policy(plan)["spec"] | {"podSelector": {"matchLabels": owner.selector}}
    policy = owner.document("networking.k8s.io/v1", "NetworkPolicy", spec)
    policy["metadata"]["ownerReferences"] = [reference_to(volume)]
    return policy


def _clearing(kept: Mapping[Path, str]) -> str:
    spared = [word for name in kept.values() for word in ("!", "-name", name, "!", "-name", f"{name}.filled")]
    stale = ["find", f"{VOLUMES}/{KEPT}", "-maxdepth", "1", "-name", f"{KEPT_PREFIX}*", *spared]
    return shlex.join([*stale, "-exec", "chmod", "-R", "u+rwX", "{}", ";", "-exec", "rm", "-rf", "{}", ";"])


class SessionWorkload:
    """For one launch. The link admits one pod, so a pod that is lost takes its Deployment with it."""

    def __init__(self, owner: SessionOwner, kept: Mapping[Path, str]) -> None:
        self._owner = owner
        self.claim: str | None = owner.object_name
        self.kept = kept

    def create(self, objects: Objects, plan: PodPlan) -> None:
        owner = self._owner
        clear_away(owner)
        volume = objects.find(claim(owner)) or objects.create(claim(owner))
        objects.create(session_policy(owner, plan, volume))
        holder = objects.create(deployment(owner, plan, self.kept))
        if secret := variables_secret(plan):
            secret["metadata"]["ownerReferences"] = [reference_to(holder)]
            objects.create(secret)
        objects.create(service(owner))

    def adopt(self, objects: Objects, pod: Document) -> None:
        """The policy outlasts every pod without that."""

    def remove(self, objects: Objects) -> None:
        for kind in _RUNNING:
            with contextlib.suppress(RunError):  # `clear_away` follows
                objects.delete(self._owner.document(*kind))


class SessionBackend(Kubernetes):
    def __init__(
        self,
        run_id: str,
        timeout: float,
        owner: SessionOwner,
        kept: Mapping[Path, str],
        on_start: Callable[[PodProcess], None],
    ) -> None:
        """`kept` gives the claim's folder for each source of a mount that is to outlast the pod."""
        super().__init__(run_id, timeout)
        self.labels = owner.labels
        self._owner, self._kept, self._on_start = owner, kept, on_start

    def start(self, launch: Launch, streams: tuple[Stream, Stream, Stream], door: Door | None = None) -> PodProcess:
        self._on_start(process := super().start(launch, streams, door))
        return process

    def workload(self, launch: Launch) -> Workload:
        mounts = (mount for mount in launch.mounts if mount.mode != "link" and mount.source in self._kept)
        return SessionWorkload(self._owner, {mount.target: self._kept[mount.source] for mount in mounts})


def clear_away(owner: SessionOwner) -> None:
    """Returns once only the claim is left, so that no two launches ever write to it. Raises RunError."""
    with contextlib.closing(Objects()) as objects:
        for kind in _RUNNING:
            objects.discard(owner.document(*kind))
        deadline = time.monotonic() + _LEAVING_SECONDS
        while pods := objects.matching("v1", "Pod", f"{UID_LABEL}={owner.uid}"):
            if time.monotonic() > deadline:
                message, advice = "The session's earlier pod does not end.", "Check its node, then resume the session."
                raise faults.fault("startup", message, advice, f"Pod {pods[0]['metadata']['name']}")
            time.sleep(_LOOK_SECONDS)
        objects.discard(owner.document("networking.k8s.io/v1", "NetworkPolicy"))


def remove_abandoned() -> None:
    """The workloads of a gateway that was killed."""
    with contextlib.closing(Objects()) as objects:
        for found in (found for kind in _RUNNING for found in objects.matching(*kind, UID_LABEL)):
            objects.discard(found)
