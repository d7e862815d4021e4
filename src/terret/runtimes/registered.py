"""A runtime under the name that runs ask for, with all that an operator decides by."""

from dataclasses import dataclass

from terret.backends.kubernetes.settings import in_cluster
from terret.backends.sandbox import Image, Mount
from terret.runtimes.conformance import Check, Verdict, stored_checks, verdict_of
from terret.runtimes.entry import Entry
from terret.runtimes.installation import Runtime, inspect_runtime

ACP, ONE_SHOT, SESSION = "acp/1", "v1alpha1", "v1alpha2"


@dataclass(frozen=True, kw_only=True)
class Registered(Runtime):
    name: str
    """Differs from the entry's where a catalogue runtime was approved under another name."""
    kind: str
    """`builtin`, `catalogue`, `command` or `image`."""
    owner: str
    fault: tuple[str, str] | None = None
    """What is wrong and what to do, where the state does not say it."""
    files: tuple[Mount, ...] = ()
    """What a user's own command needs to see."""
    session_port: int | None = None
    image: Image | None = None

    @property
    def problem(self) -> str | None:
        return self.fault[0] if self.fault else super().problem

    @property
    def claims(self) -> tuple[str, ...]:
        return self.entry.claims

    @property
    def advice(self) -> str:
        return self.fault[1] if self.fault else f"Run `terret runtime add {self.name}`."

    @property
    def can_start(self) -> bool:
        """A user's own runtime that changed is simply a new one. A vendor's must be installed again."""
        return self.state in ("ready", "not-approved") or (self.state == "changed" and self.kind == "command")

    @property
    def awaits_approval(self) -> bool:
        return self.can_start and self.state != "ready"

    @property
    def checks(self) -> tuple[Check, ...]:
        return stored_checks(self.entry.name, self.digest if self.can_start else None)

    @property
    def conformance(self) -> Verdict:
        return verdict_of(self.checks)


def from_catalogue(entry: Entry, name: str, thorough: bool = False) -> Registered:
    kind = "catalogue" if entry.package else "builtin"
    runtime, fault = inspect_runtime(entry, thorough), None
    if runtime.problem and in_cluster():
        fault = (f"{runtime.problem} in the cluster's image", "Add it to the image, as docs/kubernetes.md shows.")
    return Registered(**vars(runtime), name=name, kind=kind, owner=entry.owner, fault=fault)
