"""Patterns for the hosts that an agent may reach, and the test for a public address. Light to import."""

import ipaddress
import re
from dataclasses import dataclass

from terret.base.errors import TerretError

DEFAULT_PORTS = (443, 80)

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_NAME = re.compile(r"(?=.{1,253}\Z)(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
# Resolvers read 2130706433, 0x7f.1 and 0177.1 as addresses, and no real name ends in a number.
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_AUTHORITY = re.compile(r"(\[[^\]]*\]|[^:\[\]]+)(?::([0-9]{1,5}))?")
_V4_SPECIAL = tuple(map(ipaddress.ip_network, ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32")))
_V6_UNICAST = ipaddress.ip_network("2000::/3")
_V6_SPECIAL = tuple(map(ipaddress.ip_network, ("2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20")))
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


@dataclass(frozen=True)
class HostPattern:
    name: str
    """A name or an address, `*.DOMAIN` for all names below a domain, or `*` for every host."""
    port: int | None = None
    """None for 443 and 80."""

    def __str__(self) -> str:
        return authority(self.name, self.port)

    def matches(self, host: str, port: int) -> bool:
        return self.covers(HostPattern(host, port))

    def covers(self, other: "HostPattern") -> bool:
        """Whether this allows all that `other` does. A bare `*` leaves the port open too."""
        if self == HostPattern("*"):
            return True
        named = other.name == self.name or (self.name.startswith("*") and other.name.endswith(self.name[1:]))
        return named and set(other._ports) <= set(self._ports)

    @property
    def _ports(self) -> tuple[int, ...]:
        return DEFAULT_PORTS if self.port is None else (self.port,)


def parse_host(text: str) -> HostPattern:
    """Reads `HOST`, `*.DOMAIN` or `*`, each with an optional `:PORT`."""
    wildcard = re.match(r"\*(?:\.|(?=:|\Z))", text)
    prefix = wildcard[0] if wildcard else ""
    # A stand-in label makes a pattern a name, which can be checked like any other.
    found = split_authority(prefix.replace("*", "x") + text.removeprefix(prefix))
    if found is None or (prefix == "*." and "." not in found[0]):
        raise TerretError(
            "bad-host",
            f"{text!r} is not a host.",
            "Write a name without scheme or path, such as example.org, *.example.org or example.org:8443.",
        )
    name, port = found
    return HostPattern(f"*{name[1:]}" if prefix else name, port)


def split_authority(text: str) -> tuple[str, int | None] | None:
    """The host in its one spelling, and the port. None unless the host is a plain name or a plainly written address."""
    if not text.isascii() or not (match := _AUTHORITY.fullmatch(text.lower())):
        return None
    host, port = match[1].removesuffix("."), int(match[2]) if match[2] else None
    if port is not None and not 0 < port < 65536:
        return None
    try:
        if host.startswith("["):
            return None if "%" in host else (str(ipaddress.IPv6Address(host[1:-1])), port)
        if _NUMBER.fullmatch(host.rpartition(".")[2]):
            return str(ipaddress.IPv4Address(host)), port
    except ValueError:
        return None
    return (host, port) if _NAME.fullmatch(host) else None


def authority(host: str, port: int | None) -> str:
    return (f"[{host}]" if ":" in host else host) + ("" if port is None else f":{port}")


def is_public(address: Address) -> bool:
    """Whether it is a unicast address of the internet. Python's own list has gaps, which differ by version."""
    if isinstance(address, ipaddress.IPv4Address):
        return address.is_global and not address.is_multicast and not any(address in net for net in _V4_SPECIAL)
    if address in _NAT64:  # how a network without IPv4 reaches every IPv4 host
        return is_public(ipaddress.IPv4Address(address.packed[-4:]))
    return address in _V6_UNICAST and not any(address in net for net in _V6_SPECIAL)
