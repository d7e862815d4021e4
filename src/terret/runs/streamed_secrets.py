"""Redacting text that arrives in pieces, where a secret may be spread over several."""

from collections.abc import Sequence

_TELLING = 16
"""So many characters tell a secret from a mention of its usual prefix. Waiting for more would delay the text."""
_REMEMBERED = 32 * 1024


class StreamRedactor:
    def __init__(self) -> None:
        self._before = ""

    def feed(self, piece: str, secrets: Sequence[str]) -> str:
        """Lets at most the first characters of a secret through."""
        text, start = self._before + piece, len(self._before)
        self._before = text[-_REMEMBERED:]
        spans = []
        for secret in (secret for secret in secrets if len(secret) > _TELLING):
            at = text.find(secret[:_TELLING], max(0, start - len(secret) + 1))
            while at >= 0:
                if secret.startswith(text[at : at + len(secret)]):
                    spans.append((at, at + len(secret)))
                at = text.find(secret[:_TELLING], at + 1)
        parts, done = [], start
        for begin, end in sorted(spans):
            if end > done:
                parts += [text[done:begin], "[redacted]" if begin + _TELLING > start else ""]
                done = end
        return "".join([*parts, text[done:]])
