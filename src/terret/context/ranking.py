"""Ordering files by how likely a task is to need them.

A file's score is a weighted sum of signals. The weights were fitted to the history of several projects, with each
commit's subject as the task and its changed files as the answer: see docs/context.md.
"""

import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

from terret.context.codebase import Codebase
from terret.context.roles import Role
from terret.context.words import count_terms, parts, stem, stems, whole

Scores = dict[str, float]

# Each signal's weight, and the reason that it gives.
_SIGNALS = {
    "text": (2.3, "its text matches"),
    "proven": (0.65, "its text matches"),
    "symbols": (0.55, "its symbols match"),
    "defines": (1.0, "defines a name in the query"),
    "name": (1.0, "its name matches"),
    "whole name": (0.25, "its name matches"),
    "folder": (0.8, "its folder matches"),
    "scope": (2.15, "in the scope named"),
    "messages": (1.75, "changed by similar commits"),
    "recent": (0.45, "changed recently"),
    "together": (0.4, "changes with the best matches"),
    "mentioned": (4.0, "named in the query"),
}
_ROLE_PRIORS: dict[Role, float] = {"source": 0, "test": -2.5, "example": -2.5, "doc": -3.5, "data": -3.5, "fixture": -5}
_CODE_ROLES = ("source", "test", "example")
_FOLDER_FILES = ("index", "__init__", "mod", "lib", "main")
_SCOPE = re.compile(r"\w+\(([^)]+)\)!?:|([\w/., -]{1,30}):")
_MAX_TERMS = 48
_MAX_WORDS = 300
_USUAL_WORDS = 16
_LEADERS = 10
_WORDS_SEARCHED = 10
_SHORTLIST = 30


class Search:
    def __init__(self, codebase: Codebase, query: str) -> None:
        self._codebase = codebase
        self._files = codebase.files
        self._code = {path for path, file in self._files.items() if file.role in _CODE_ROLES} or {*self._files}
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

    def weigh(self, texts: Sequence[str]) -> dict[int, float]:
        """How much of the query the best of these names or lines hold, by position. The rest are left out."""
        lowered = [text.lower() for text in texts]
        rough: dict[int, float] = defaultdict(float)
        # Looking for a stem's start is far cheaper than splitting every text into terms.
        for term in [term for term in self._weights if term in self._words][:_WORDS_SEARCHED]:
            start = term[: max(3, len(term) - 1)]
            for at in [at for at, text in enumerate(lowered) if start in text]:
                rough[at] += self._weights[term]
        best = sorted(rough, key=lambda at: (-rough[at], at))[:_SHORTLIST]
        return {at: sum(self._weights.get(term, 0) for term in count_terms(texts[at])) for at in best}

    def rank(self) -> list[str]:
        """The files that have something to do with the query, best first."""
        totals: Scores = defaultdict(float)
        related: set[str] = set()
        for name, scores in self.signals.items():
            weight = _SIGNALS[name][0]
            for path, score in scores.items():
                totals[path] += weight * score
            related.update(path for path, score in scores.items() if score and name != "recent")
        paths = [path for path in self._files if path in related]
        return sorted(paths, key=lambda path: -totals[path] - _ROLE_PRIORS[self._files[path].role])

    def reason(self, path: str) -> str | None:
        gains: Scores = defaultdict(float)
        for name, scores in self.signals.items():
            weight, reason = _SIGNALS[name]
            gains[reason] += weight * scores.get(path, 0)
        first, second, *_ = sorted(gains, key=gains.__getitem__, reverse=True)
        return "; ".join(reason for reason in (first, second) if gains[reason] > gains[first] / 4) or None

    @cached_property
    def signals(self) -> dict[str, Scores]:
        text = self._scaled(self._text(self._weights))
        # Not scaled, so that a vague query leaves more to the other signals. A long one must not drown them.
        length = max(1.0, len(self._words) / _USUAL_WORDS)
        return {
            "text": text,
            "proven": {path: score / length for path, score in self._text(self._proven_weights()).items()},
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

    def _proven_weights(self) -> Scores:
        """Weighs each term by how often past commits that used it changed files that hold it, beyond chance."""
        sources = {path: self._activity.get(path, 0) + 0.2 for path, f in self._files.items() if f.role == "source"}
        total = sum(sources.values()) or 1
        past: dict[str, list[list[str]]] = defaultdict(list)
        for commit in self._codebase.history:
            for term in filter(self._weights.__contains__, commit.terms):
                if changed := [path for path in commit.paths if path in sources]:
                    past[term].append(changed)
        weights = {}
        for term in self._weights:
            holders = {path: sources[path] for path in self._postings[term].text if path in sources}
            chance = min(0.99, math.fsum(holders.values()) / total)
            tries = len(past[term])
            hits = sum(_share(changed, holders) for changed in past[term])
            # A term with no past starts as if it had been right in half of three tries.
            trust = (max(0, hits - tries * chance) / (1 - chance) + 1.5) / (tries + 3)
            weights[term] = trust * _rarity(len(holders), len(sources))
        return weights

    def _text(self, weights: Scores) -> Scores:
        """BM25."""
        usual = _mean(self._files[path].length for path in self._code)
        scores: Scores = defaultdict(float)
        for term, weight in weights.items():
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
        return {"symbols": self._scaled(symbols), "defines": defines}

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
            *pieces, joined = stems([*pieces, "".join(pieces)])
            in_name[path] = terms & {*pieces, joined}
            in_path[path] = in_name[path] | folders[folder]
            if in_path[path]:
                signals["whole name"][path] = 1 if joined in terms else _share(pieces, terms)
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


def rank_central(codebase: Codebase, imports: Mapping[str, list[str]]) -> list[str]:
    """The source files, by how many others import them, how much they hold and how lately they changed."""
    users = Counter(target for targets in imports.values() for target in targets)
    recent = _recency(codebase)

    def score(path: str) -> float:
        return math.log1p(users[path]) + math.log1p(codebase.files[path].names) + recent.get(path, 0) / 2

    return sorted(imports or codebase.files, key=score, reverse=True)


def _recency(codebase: Codebase) -> Scores:
    """Work that is not committed yet counts as the newest commit."""
    dirty = [path for path in codebase.files if path in codebase.listing.dirty]
    scores: Scores = defaultdict(float)
    for age, paths in [(0, dirty), *enumerate(commit.paths for commit in codebase.history)]:
        for path in paths:
            scores[path] += len(paths) ** -0.5 / (age + 2)
    return {path: math.log1p(100 * score) for path, score in scores.items()}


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
