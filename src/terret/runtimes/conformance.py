"""What the conformance suite found, kept with the digest that it was found for."""

from dataclasses import asdict, dataclass
from typing import Literal

from terret.base.locations import home_folder
from terret.base.records import read_record, write_record
from terret.runtimes.kept import runtime_folder

CHECKS = ("turn", "toolCall", "skills", "metering", "cancel", "resume")
Status = Literal["passed", "failed", "not-applicable"]
Verdict = Literal["pending", "conformant", "non-conformant"]

_FILE = "conformance.json"
_VERSION = 1


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str


def verdict_of(checks: tuple[Check, ...]) -> Verdict:
    if not checks:
        return "pending"
    return "non-conformant" if any(check.status == "failed" for check in checks) else "conformant"


def stored_checks(name: str, digest: str | None) -> tuple[Check, ...]:
    """Empty unless the suite ran on this very digest."""
    record = read_record(runtime_folder(name) / _FILE, _VERSION)
    return tuple(Check(**check) for check in record["checks"]) if digest and record.get("digest") == digest else ()


def store_checks(name: str, digest: str, checks: tuple[Check, ...]) -> None:
    record = {"digest": digest, "checks": [asdict(check) for check in checks]}
    write_record(home_folder("runtimes", name) / _FILE, _VERSION, record)
