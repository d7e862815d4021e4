"""Keeping the provider's key out of what comes back from it."""

import json
import re
from collections.abc import Iterable
from urllib.parse import quote

from terret.gateway.models import MIN_KEY_LENGTH

_MARK = b"[redacted]"
# OpenAI echoes both ends of a key that it refuses.
_MASKED_KEY = re.compile(rb"[\w-]{1,32}\*{4,}[\w-]{0,32}")


def _forms(secrets: Iterable[str]) -> list[bytes]:
    forms = set()
    for secret in secrets:
        escaped = json.dumps(secret)[1:-1]
        forms |= {secret, escaped, escaped.replace("/", "\\/"), quote(secret, safe="")}
    return sorted((form.encode() for form in forms if form), key=len, reverse=True)


class Redactor:
    """Redacts one answer."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._all = _forms(secrets)
        self._long = [form for form in self._all if len(form) >= MIN_KEY_LENGTH]
        self._held = b""

    def error(self, data: bytes) -> bytes:
        """For error text, where a short password or a part of a key must go too."""
        for form in self._all:
            data = data.replace(form, _MARK)
        return _MASKED_KEY.sub(_MARK, data) if b"****" in data else data

    def whole(self, data: bytes) -> bytes:
        for form in self._long:
            data = data.replace(form, _MARK)
        return data

    def feed(self, chunk: bytes) -> bytes:
        """The next piece of a body. Only an ending that could be the start of a secret is held back."""
        data = self.whole(self._held + chunk)
        end = min((_partial_start(data, form) for form in self._long), default=len(data))
        self._held = data[end:]
        return data[:end]

    def flush(self) -> bytes:
        return self._held


def _partial_start(data: bytes, secret: bytes) -> int:
    start = data.find(secret[:1], max(0, len(data) - len(secret) + 1))
    while start >= 0 and not secret.startswith(data[start:]):
        start = data.find(secret[:1], start + 1)
    return start if start >= 0 else len(data)
