"""Ordering files by how likely a task is to need them.

A file's score is a weighted sum of signals. The weights were fitted to the history of several projects, with each
commit's subject as the task and its changed files as the answer: see docs/context.md.
"""

import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Mapping
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from terret.context.codebase import Codebase
from terret.context.roles import Role
from terret.context.words import count_terms, parts, stem, whole

Scores = dict[str, float]

# Each signal's weight, and the reason that it gives.
_SIGNALS = {
    "text": (4.3, "its text matches"),
    "symbols": (0.3, "its symbols match"),
    "defines": (0.8, "defines a name in the query"),
    "name": (0.9, "its name matches"),
    "whole name": (0.3, "its name matches"),
    "folder": (0.8, "its folder matches"),
    "scope": (2.2, "in the scope named"),
    "messages": (2.3, "changed by similar commits"),
    "recent": (0.33, "changed recently"),
    "together": (0.6, "changes with the best matches"),
    "mentioned": (4.0, "named in the query"),
}
_ROLE_PRIORS: dict[Role, float] = {"source": 0, "test": -2.5, "example": -2.5, "doc": -3.5, "data": -3.5}
_FOLDER_FILES = ("index", "__init__", "mod", "lib", "main")
_SCOPE = re.compile(r"\w+\(([^)]+)\)!?:|([\w/., -]{1,30}):")
_MAX_TERMS = 48
_MAX_WORDS = 300
_LEADERS = 10
_WORDS_SEARCHED = 8


class Match(NamedTuple):
    path: str
    reason: str


class Search:
    def __init__(self, codebase: Codebase, query: str) -> None:
        self._codebase = codebase
        self._files = codebase.files
        self._code = {path for path, file in self._files.items() if file.role not in ("doc", "data")} or {*self._files}
        self._query = query
        words = [part for word in re.findall(r"\w+", query) for part in parts(word)][:_MAX_WORDS]
        self._words = set(list(count_terms(query))[:_MAX_WORDS])
        # "rate limit" also finds `rateLimit`.
        pairs = [a + b for a, b in pairwise(words)]
        joined = {stem(run) for run in [*pairs, *(pair + c for pair, c in zip(pairs, words[2:], strict=False))]}
        self._postings = {term: codebase.postings(term) for term in sorted(self._words | joined)}
        history = codebase.history
        said = Counter(term for commit in history for term in commit.terms if term in self._postings)
        self._novelty = {term: _rarity(said[term], len(history)) for term in self._postings}
        """A word that many commit messages use, such as "fix", says little about a task."""
        most = _rarity(0, len(history))
        weights = {
            term: _rarity(len(self._code.intersection(found.text)), len(self._code)) * self._novelty[term] / most
            for term, found in self._postings.items()
            if found.text
        }
        self._weights = dict(sorted(weights.items(), key=lambda entry: -entry[1])[:_MAX_TERMS])

    def weigh(self, text: str) -> float:
        """How much of the query a name or a line holds."""
        return sum(self._weights.get(term, 0) for term in count_terms(text))

    def likely_lines(self, lines: list[str]) -> list[int]:
        """The numbers of the lines that may hold a telling word of the query. Far cheaper than weighing them all."""
        starts = [re.escape(term[: max(3, len(term) - 1)]) for term in self._weights if term in self._words]
        find = re.compile("|".join(starts[:_WORDS_SEARCHED]) or "$^").search
        return [number for number, line in enumerate(lines, 1) if find(line.lower())]

    def rank(self) -> list[Match]:
        """The files that have something to do with the query, best first."""
        signals = self.signals()
        totals: Scores = defaultdict(float)
        for name, scores in signals.items():
            for path, score in scores.items():
                totals[path] += _SIGNALS[name][0] * score
        related = {path for name in signals.keys() - {"recent"} for path, score in signals[name].items() if score}
        paths = [path for path in self._files if path in related]
        paths.sort(key=lambda path: -totals[path] - _ROLE_PRIORS[self._files[path].role])
        return [Match(path, _reason(signals, path)) for path in paths]

    def signals(self) -> dict[str, Scores]:
        text = self._scaled(self._text())
        return {
            "text": text,
            **self._symbols(),
            **self._paths(),
            "messages": self._scaled(self._messages()),
            "recent": _recency(self._codebase),
            "together": self._together(text),
            "mentioned": self._mentioned(),
        }

    def _scaled(self, scores: Scores) -> Scores:
        """So that the best source file has 1, however long the query is."""
        known = {path: score for path, score in scores.items() if path in self._files}
        sources = (score for path, score in known.items() if self._files[path].role == "source")
        top = max(max(sources, default=0), max(known.values(), default=0) / 2) or 1
        return {path: score / top for path, score in known.items()}

    def _text(self) -> Scores:
        """BM25."""
        usual = _mean(self._files[path].length for path in self._code)
        scores: Scores = defaultdict(float)
        for term, weight in self._weights.items():
            share = weight if term in self._words else weight / 2
            for path, count in self._postings[term].text.items():
                scores[path] += share * count / (count + 0.8 + 1.2 * self._files[path].length / usual)
        return scores

    def _symbols(self) -> dict[str, Scores]:
        quoted = re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", self._query)))
        identifiers = {
            whole(word) for word in re.findall(r"\w+", self._query) if len(parts(word)) > 1 or word in quoted
        }
        usual = _mean(file.names for file in self._files.values() if file.role == "source")
        symbols: Scores = defaultdict(float)
        defines: Scores = defaultdict(float)
        for term, weight in self._weights.items():
            for path, count in (names := self._postings[term].names).items():
                symbols[path] += weight * count / (count + 0.6 + 0.6 * self._files[path].names / usual)
                defines[path] += (term in identifiers) / len(names)
        # These grow with the query, and were fitted to one-line tasks.
        length = max(1.0, len(self._words) / 16)
        return {"symbols": {path: score / length for path, score in symbols.items()}, "defines": defines}

    def _paths(self) -> dict[str, Scores]:
        terms = self._postings.keys()
        scope = count_terms(match[1] or match[2]).keys() if (match := _SCOPE.match(self._query)) else set()
        folders = {folder: terms & count_terms(folder) for folder in {path.rpartition("/")[0] for path in self._files}}
        folder_shares = {folder: _share(count_terms(posixpath.basename(folder)), terms) for folder in folders}
        signals: dict[str, Scores] = {"name": {}, "whole name": {}, "folder": {}, "scope": {}}
        in_name, in_path = {}, {}
        for path in self._files:
            folder, name = _split(path)
            pieces = parts(name)
            joined = stem("".join(pieces))
            in_name[path] = terms & {*count_terms(name), joined}
            in_path[path] = in_name[path] | folders[folder]
            if in_path[path]:
                signals["whole name"][path] = 1 if joined in terms else _share(list(map(stem, pieces)), terms)
                signals["folder"][path] = folder_shares[folder]
        uses = Counter(term for path in self._code for term in in_path[path])
        rarity = {term: math.log(1 + len(self._code) / max(1, uses[term])) for term in terms}
        for signal, found in (("name", in_name), ("scope", {path: held & scope for path, held in in_path.items()})):
            signals[signal] = self._scaled({p: math.fsum(rarity[t] for t in held) for p, held in found.items() if held})
        return signals

    @cached_property
    def _activity(self) -> Scores:
        """How many commits changed each file. One that changed many files counts for less."""
        activity: Scores = defaultdict(float)
        for commit in self._codebase.history:
            for path in commit.paths:
                activity[path] += len(commit.paths) ** -0.5
        return activity

    def _messages(self) -> Scores:
        """BM25 over the subjects of the commits that changed each file."""
        counts: dict[tuple[str, str], float] = defaultdict(float)
        for commit in self._codebase.history:
            for term in commit.terms:
                for path in commit.paths if term in self._words else ():
                    counts[path, term] += len(commit.paths) ** -0.5
        usual = _mean(self._activity.values())
        scores: Scores = defaultdict(float)
        for (path, term), count in counts.items():
            scores[path] += self._novelty[term] * count / (count + 0.6 + 0.6 * self._activity[path] / usual)
        return scores

    def _together(self, text: Scores) -> Scores:
        leaders = set(sorted(text, key=lambda path: (-text[path], path))[:_LEADERS])
        scores: Scores = defaultdict(float)
        for commit in self._codebase.history:
            for leader in filter(leaders.__contains__, commit.paths):
                pull = text[leader] ** 2 / math.sqrt(len(commit.paths)) / (self._activity[leader] + 1)
                for path in commit.paths:
                    scores[path] += pull * (path != leader)
        return {path: math.log1p(3 * score) for path, score in scores.items()}

    def _mentioned(self) -> Scores:
        """Files that the query spells out. A name that several files have is shared among them."""
        scores: Scores = {}
        words = (word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w./-]+", self._query))
        for name in list(dict.fromkeys(word for word in words if "." in word))[:_MAX_TERMS]:
            found = [name] if name in self._files else [path for path in self._files if path.endswith(f"/{name}")]
            scores |= {path: 1 / len(found) for path in found}
        return scores


def rank_central(codebase: Codebase, imports: Mapping[str, list[str]]) -> list[Match]:
    """The source files, by how many others import them, how much they hold and how lately they changed."""
    users = Counter(target for targets in imports.values() for target in targets)
    recent = _recency(codebase)

    def score(path: str) -> float:
        return math.log1p(users[path]) + math.log1p(codebase.files[path].names) + recent.get(path, 0) / 2

    paths = sorted(imports or codebase.files, key=score, reverse=True)
    return [Match(path, f"imported by {users[path]:,}" if users[path] else "among the main files") for path in paths]


def _recency(codebase: Codebase) -> Scores:
    """Work that is not committed yet counts as the newest commit."""
    dirty = [path for path in codebase.files if path in codebase.listing.dirty]
    scores: Scores = defaultdict(float)
    for age, paths in [(0, dirty), *enumerate(commit.paths for commit in codebase.history)]:
        for path in paths:
            scores[path] += len(paths) ** -0.5 / (age + 2)
    return {path: math.log1p(100 * score) for path, score in scores.items()}


def _reason(signals: dict[str, Scores], path: str) -> str:
    gains = sorted(((_SIGNALS[name][0] * scores.get(path, 0), name) for name, scores in signals.items()), reverse=True)
    return "; ".join(dict.fromkeys(_SIGNALS[name][1] for gain, name in gains[:2] if gain > gains[0][0] / 4))


def _split(path: str) -> tuple[str, str]:
    """The folder, and the name that people know the file by."""
    folder, _, name = path.rpartition("/")
    name = name.rpartition(".")[0] or name
    return folder, posixpath.basename(folder) if name in _FOLDER_FILES else name


def _rarity(holders: int, total: int) -> float:
    return math.log(1 + (max(0, total - holders) + 0.5) / (holders + 0.5))


def _share(words: Collection[str], wanted: Container[str]) -> float:
    return sum(word in wanted for word in words) / len(words) if words else 0


def _mean(values: Iterable[float]) -> float:
    numbers = list(values)
    return sum(numbers) / len(numbers) if any(numbers) else 1
