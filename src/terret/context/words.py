"""Turning code, paths and prose into the terms that a search compares."""

import re
from collections import Counter
from functools import cache, lru_cache
from typing import Any

_LONGEST_WORD = 64
_SEPARATORS = bytes(byte if chr(byte).isalnum() or byte == ord("_") or byte > 127 else ord(" ") for byte in range(256))
_RANDOM = re.compile(rb"(?:\D*+\d++){5}")
"""Digits in five places: a hash or a key, not a name."""
_PARTS = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
# Scripts that put no space between words are searched by pairs of characters.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_FOREIGN_PARTS = rf"(?=([{_UNSPACED}]{{2}}))|([^\W{_UNSPACED}]+)"


@cache
def _stemmer() -> Any:
    import Stemmer  # type: ignore[import-not-found]

    return Stemmer.Stemmer("english", 0)


def stem(word: str) -> str:
    return str(_stemmer().stemWord(word))


def stems(words: list[str]) -> list[str]:
    return list(_stemmer().stemWords(words))


def parts(word: str) -> list[str]:
    """The lower-case words inside an identifier: `parseHTTPHeader` has three."""
    if word.isascii():
        return " ".join(_PARTS.findall(word)).lower().split()
    found: list[str] = []
    for pair, spaced in re.findall(_FOREIGN_PARTS, word):
        found += parts(spaced) if spaced and spaced.isascii() else (pair or spaced).casefold().replace("_", " ").split()
    return found


def whole(word: str) -> str:
    """The one term for an identifier, which `rate_limit`, `RateLimits` and `ratelimit` share."""
    return stem("".join(parts(word)))


@lru_cache(maxsize=1 << 17)
def _terms(word: bytes) -> list[str]:
    if (plain := word.isascii()) and (len(word) > _LONGEST_WORD or _RANDOM.match(word)):
        return []
    pieces = parts(word.decode(errors="replace"))
    if len(pieces) > 1 and plain:
        pieces.append("".join(pieces))
    return stems([piece for piece in pieces if len(piece) > 1])


def count_terms(text: str) -> dict[str, int]:
    """An identifier counts as each of its parts, and as a whole."""
    counts: dict[str, int] = {}
    for word, count in Counter(text.encode(errors="replace").translate(_SEPARATORS).split()).items():
        for term in _terms(word):
            counts[term] = counts.get(term, 0) + count
    return counts
