"""A script as its owner approves it: the source, the hosts that it may fetch from, and any schedule."""

from collections.abc import Iterable
from dataclasses import dataclass

from terret.base.digests import digest_json
from terret.base.errors import TerretError
from terret.base.wording import counted
from terret.gateway.hosts import parse_host

MAX_SOURCE_CHARS = 8_000
"""As much as a person will read on a card."""
MAX_HOSTS = 10
MAX_EVERY_SECONDS = 86_400
MAX_TIMES = 1_000


@dataclass(frozen=True)
class Repeat:
    every_seconds: int
    times: int

    def __str__(self) -> str:
        return f"every {counted(self.every_seconds, 'second')}, {counted(self.times, 'time')}"


@dataclass(frozen=True)
class Script:
    source: str
    hosts: tuple[str, ...]

    @property
    def id(self) -> str:
        return self.digest().removeprefix("sha256:")[:16]

    def digest(self, repeat: Repeat | None = None) -> str:
        schedule = repeat and [repeat.every_seconds, repeat.times]
        return digest_json({"source": self.source, "hosts": self.hosts, "schedule": schedule})

    def card_text(self, repeat: Repeat | None = None) -> str:
        """The source comes last, so that nothing in it can pass for the hosts or the schedule."""
        lines = [f"Hosts: {', '.join(self.hosts) or 'none'}", f"Schedule: {repeat or 'none'}"]
        return "\n".join([*lines, f"Source ({counted(len(self.source.splitlines()), 'line')}):", self.source])


def new_script(source: str, hosts: Iterable[str]) -> Script:
    if not source.strip() or len(source) > MAX_SOURCE_CHARS:
        raise TerretError("bad-script", f"A script has 1 to {MAX_SOURCE_CHARS:,} characters.", "Change its length.")
    if hidden := next((one for one in source if not one.isprintable() and one not in "\n\t"), None):
        message = f"The source holds U+{ord(hidden):04X}, which a card cannot show."
        raise TerretError("bad-script", message, "Remove it, or write it as an escape.")
    names = sorted({str(parse_host(host)) for host in hosts})
    if len(names) > MAX_HOSTS or any("*" in name for name in names):
        message = f"A script fetches from at most {MAX_HOSTS} hosts, and from no pattern."
        raise TerretError("bad-host", message, "Name each host in full.")
    return Script(source, tuple(names))
