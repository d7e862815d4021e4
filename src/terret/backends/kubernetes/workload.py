"""What holds a launch's pod in the cluster."""

import contextlib
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from terret.backends.kubernetes.objects import Objects, reference_to
from terret.backends.kubernetes.pods import AGENT_LABELS, Document, PodPlan, job, network_policy, variables_secret
from terret.base.errors import RunError

_SPARE_SECONDS = 120
"""Terret stops a run at its timeout, and takes its files. The deadline is for when it cannot."""


class Workload(Protocol):
    claim: str | None
    kept: Mapping[Path, str]
    """By mount target, the folders of the claim. One that an earlier pod filled is left as it is."""

    def create(self, objects: Objects, plan: PodPlan) -> None:
        """Makes the plan's network policy, and then its pod and its Secret."""

    def adopt(self, objects: Objects, pod: Document) -> None:
        """Is told of the pod, once."""

    def remove(self, objects: Objects) -> None:
        """Also follows a `create` that failed."""


class JobWorkload:
    """The Job owns the rest, so the cluster clears everything away even if Terret is killed."""

    def __init__(self, timeout: float) -> None:
        self.claim: str | None = None
        self.kept: Mapping[Path, str] = {}
        self._deadline = math.ceil(timeout) + _SPARE_SECONDS
        self._policy: Document = {}
        self._job: Document = {}
        self._pod: Document = {}
        self._owned = False

    def create(self, objects: Objects, plan: PodPlan) -> None:
        self._policy = objects.create(network_policy(plan))
        self._job = objects.create(job(plan, self._deadline))
        objects.set_owners(self._policy, self._job)
        self._owned = True
        if secret := variables_secret(plan):
            secret["metadata"]["ownerReferences"] = [reference_to(self._job)]
            objects.create(secret)

    def adopt(self, objects: Objects, pod: Document) -> None:
        """A pod lives on for a moment after its Job, and the policy must hold until then."""
        self._pod = pod
        with contextlib.suppress(RunError):  # or the pod's status would never be read
            objects.set_owners(self._policy, self._job, pod)

    def remove(self, objects: Objects) -> None:
        for document in filter(None, [self._job, self._pod, None if self._owned else self._policy]):
            with contextlib.suppress(RunError):  # the deadline and the TTL see to it
                objects.delete(document)


def remove_all_jobs() -> None:
    """For a gateway that starts: no Job of an earlier one can go on. Raises RunError."""
    with contextlib.closing(Objects()) as objects:
        objects.delete_jobs(AGENT_LABELS)
