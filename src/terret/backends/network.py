"""The variables and files that lead a sandbox's programs to the gateway's proxy."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from terret.backends.sandbox import Mount

OFFLINE = {
    "UV_OFFLINE": "1",
    "CARGO_NET_OFFLINE": "true",
    "GOPROXY": "off",
    "npm_config_offline": "true",
    "PIP_RETRIES": "0",
}
_LOCAL = "localhost,127.0.0.1,0.0.0.0,::1,.localhost,sandbox"
_CERTIFICATE_VARIABLES = (
    *("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"),
    *("GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "CODEX_CA_CERTIFICATE"),
)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


@dataclass(frozen=True)
class Reach:
    """Where a sandbox's proxy leads."""

    hosts: tuple[str, ...] = ()
    """With any of these, package managers go online, and Python environments take writes, which are thrown away."""
    vendor: tuple[str, ...] = ()
    """The further hosts that a subscription needs."""
    metered: tuple[str, ...] = ()
    """The names that are refused whatever is allowed."""


def proxy_variables(url: str, has_hosts: bool) -> dict[str, str]:
    """With no host allowed, plain HTTP could only be refused. It is left alone, for a project's own test servers."""
    variables = {"https_proxy": url, "no_proxy": _LOCAL} | ({"http_proxy": url} if has_hosts else {})
    return variables | {name.upper(): value for name, value in variables.items()}


def own_authorities(environ: Mapping[str, str], scratch: Path) -> dict[str, Mount]:
    """By variable, the certificates that the user names. They are copied out, as such a file can hold a key."""
    mounts = {}
    for name in _CERTIFICATE_VARIABLES:
        try:
            certificates = _CERTIFICATE.findall(Path(environ[name]).read_bytes())
        except (KeyError, OSError):
            continue
        (scratch / name).write_bytes(b"".join(certificate + b"\n" for certificate in certificates))
        mounts[name] = Mount(scratch / name, Path(f"/terret/certificates/{name}.pem"))
    return mounts
