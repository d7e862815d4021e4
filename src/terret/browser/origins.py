"""Origins as the browser has them, and the destinations that it may be sent to."""

import functools
import ipaddress
import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

from terret.browser.tool import Refusal

ONLY_WEB = "only http(s) destinations are allowed"
_URL = re.compile(r"(https?):[/\\]*([^/\\?#]*)(.*)", re.IGNORECASE | re.DOTALL | re.ASCII)
_HOST_AND_PORT = re.compile(r"(\[[0-9a-fA-F:.]+\]|[^:\[\]]+)(?::0*([0-9]{1,5})?)?")
_NAME = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*\.?")
_NUMBER = re.compile(r"0x[0-9a-f]*|[0-9]+")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_SPACE_AND_CONTROLS = "".join(map(chr, range(0x21)))
_MAX_HOST = 254


@dataclass(frozen=True)
class Destination:
    url: str
    """Written again from `origin`, so that the browser cannot read another host into it."""
    origin: str


def origin_of(url: str) -> str | None:
    """What `new URL(url).origin` gives for an http(s) URL with an ordinary host. For all else, None."""
    destination = _parse(url)
    return destination.origin if destination else None


@functools.lru_cache(maxsize=64)
def is_origin(text: str) -> bool:
    """Whether `text` is an http(s) origin in its canonical form."""
    return origin_of(text) == text


def web_destination(url: str) -> Destination:
    if destination := _parse(url):
        return destination
    raise Refusal("not-web", ONLY_WEB, "Give a whole URL, such as http://localhost:3000/.")


def _parse(url: str) -> Destination | None:
    if not (parts := _URL.fullmatch(re.sub(r"[\t\n\r]", "", url.strip(_SPACE_AND_CONTROLS)))):
        return None
    scheme, (login, _, address) = parts[1].lower(), parts[2].rpartition("@")
    if not (found := _HOST_AND_PORT.fullmatch(address)):
        return None
    port = int(address.rpartition(":")[2][-5:] or _DEFAULT_PORTS[scheme]) if found[1] != address else None
    try:
        host, login = _canonical_host(found[1]), quote(login, safe="%:")
    except ValueError:
        return None
    if port is not None and port > 65535:
        return None
    place = host if port in (None, _DEFAULT_PORTS[scheme]) else f"{host}:{port}"
    return Destination(f"{scheme}://{login}{'@' * bool(login)}{place}{parts[3] or '/'}", f"{scheme}://{place}")


def _canonical_host(host: str) -> str:
    if host.startswith("["):
        return f"[{_ipv6(host[1:-1])}]"
    host = unquote(host, errors="strict")
    if not host.isascii():
        import idna

        labels = idna.uts46_remap(host, std3_rules=False).split(".")
        host = ".".join(label if label.isascii() else f"xn--{label.encode('punycode').decode()}" for label in labels)
    host = host.lower()
    if len(host) > _MAX_HOST or not _NAME.fullmatch(host):
        raise ValueError(host)
    labels = host.removesuffix(".").split(".")
    return _ipv4(labels) if _NUMBER.fullmatch(labels[-1]) else host


def _ipv4(labels: list[str]) -> str:
    """Browsers also take octal, hexadecimal and fewer than four parts."""
    if len(labels) > 4 or not all(map(_NUMBER.fullmatch, labels)):
        raise ValueError(labels)
    *first, last = (int(f"0{n[2:]}", 16) if n[:2] == "0x" else int(n, 8 if n[0] == "0" else 10) for n in labels)
    if last >= 256 ** (4 - len(first)):
        raise ValueError(labels)
    return str(ipaddress.IPv4Address(bytes(first) + last.to_bytes(4 - len(first))))


def _ipv6(text: str) -> str:
    address = ipaddress.IPv6Address(text)
    if mapped := address.ipv4_mapped:  # newer Pythons write these with dots, and browsers do not
        return f"::ffff:{int(mapped) >> 16:x}:{int(mapped) & 0xFFFF:x}"
    return address.compressed
