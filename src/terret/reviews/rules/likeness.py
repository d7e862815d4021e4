"""Whether two rules say the same, or the opposite. It compares words, and the synonyms and negations are English."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Literal

from markdown_it import MarkdownIt

from terret.context.words import parts, stems

_SAME = 0.8
"""The share of a rule's words that another must hold."""
_GROWN = 0.6
"""The share of a rule that a shorter one must make up, for it to be that one with a few words added."""
_FILLER = (
    "a an the and or of to in on at by for from with as into via through is are be been it its this that these those "
    "you your we our them they all any every each always must should shall please do does make sure ensure remember "
    "use using used prefer call when whenever if only also code new first just directly ever own need have has"
)
_SYNONYMS = (
    "run execute invoke",
    "check validate verify",
    "remove delete",
    "edit modify change alter touch",
    "add include write create",
    "error exception",
    "function method",
    "folder directory",
    "before prior",
    "hand manual manually",
    "secret credential",
    "doc docs documentation document",
    "store keep hold represent",
    "raise throw",
    "int integer",
    "argument parameter",
    "dependency package library",
)
_NEGATION = r"\b(?:never|not|no|cannot|\w+n['\u2019]t|avoid|instead of|rather than|without)\b"
_BANNED = re.compile(r"\b(?:is|are) (?:forbidden|banned|prohibited|not allowed)\b")
_CLAUSE = re.compile(r"[;:!?]\s|\.\s|\s[\u2013\u2014-]\s|,\s(?=(?:but|use|prefer|call|always|never)\b)", re.I)
_REASON = re.compile(r",?\s(?:because|since|so that|so|otherwise|to avoid|to prevent|as it|as they|see)\s.*", re.I)
_PARTICULAR = re.compile(r"`[^`]+`|\b(?:and|or)\s+\w+")
"""Code, and a further item of a list. Here a single word can make it another rule."""

Likeness = Literal["same", "similar", "opposite"]
"""`similar` is nearly the same, but for a word that may be the whole point."""
_Meaning = dict[str, bool]
"""Each word, and whether it is affirmed."""


def statements(markdown: str) -> Iterator[tuple[int, str]]:
    """Each paragraph, list item and row of a table, with its line."""
    parser = MarkdownIt("commonmark").disable("inline")
    for token in parser.parse(markdown):
        if token.type == "inline" and token.map:
            rows = token.content.split("\n") if token.content.startswith("|") else [token.content]
            yield from ((token.map[0] + at, " ".join(row.split())) for at, row in enumerate(rows, 1))


def likeness(rule: str, statement: str) -> Likeness | None:
    """A rule is judged whole, and by its first clause, which is what it demands. The rest is often its reason."""
    if rule.casefold() == statement.casefold():
        return "same"
    clauses, demand = _CLAUSE.split(statement), _CLAUSE.split(rule)[0]
    known = [statement, *clauses, *map("; ".join, pairwise(clauses))]
    found = {_compare(new, old) for new in _meanings(rule, demand) for old in _meanings(*known)}
    particulars = _meaning(" ".join(_PARTICULAR.findall(_REASON.sub("", demand))))
    if "same" in found and particulars.keys() <= _meaning(statement).keys():
        return "same"
    return "similar" if found & {"same", "similar"} else "opposite" if "opposite" in found else None


def _meanings(*texts: str) -> list[_Meaning]:
    return [_meaning(_REASON.sub("", text)) for text in texts]


def _compare(new: _Meaning, old: _Meaning) -> Likeness | None:
    shared = new.keys() & old.keys()
    if len(shared) < 2 and not (shared and new.keys() == old.keys()):
        return None
    if len(shared) < len(new) * (_GROWN if len(shared) == len(old) > 2 else _SAME):
        return None
    if sum(new[word] == old[word] for word in shared) * 2 <= len(shared):
        return "opposite"
    in_step = len(new) == len(old) and all(a == b or a not in shared for a, b in zip(new, old, strict=True))
    return "similar" if in_step and len(shared) < len(new) else "same"


@cache
def _meaning(text: str) -> _Meaning:
    meaning: _Meaning = {}
    for clause in _CLAUSE.split(re.sub(r"\]\([^)]*\)", "]", text)):
        clause, banned = _BANNED.subn("", re.sub(r"(?i)(\bprefer\b.*?)\s(?:over|to)\s", r"\1 not ", clause))
        affirmed = not banned
        for piece in re.split(_NEGATION, clause, flags=re.I):
            words = stems([part for word in re.findall(r"\w+", piece) for part in parts(word)])
            for word in filter(None, (_standard().get(word, word) for word in words)):
                meaning.setdefault(word, affirmed)
            affirmed = not affirmed
    return meaning


@cache
def _standard() -> dict[str, str]:
    """The word that stands for each stem, which is none for a filler."""
    groups = [stems(group.split()) for group in _SYNONYMS]
    return dict.fromkeys(stems(_FILLER.split()), "") | {word: group[0] for group in groups for word in group}
