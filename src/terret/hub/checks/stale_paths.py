"""Paths that the rules name in code spans and commands, and that the repository does not have."""

import bisect
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile

from terret.hub.checks.listing import Listing
from terret.hub.checks.packages import read_package
from terret.hub.checks.pages import Fault, Once, Page, fault
from terret.hub.checks.wording import is_example, is_placeholder, may_be_absent, words_before
from terret.hub.layout import component_of, folders_down_to, is_within
from terret.hub.markdown import Code, Passage

_PATH = re.compile(r"(?P<path>[\w./+@<>{}*,$\[\]-]+?)(?:#[\w-]+|::?[\w.:()-]+)?")
_PATH_LIKE = re.compile(r"\w[./]|[./]\w")
_PATTERN_START = re.compile(r"[^/]*[<{*$\[].*")
_HOST = re.compile(r"[\w-]+(?:\.[\w-]+)*\.(?:com|org|net|io|dev|ai|app|sh|in)/")
_MADE = re.compile(
    r"(?:^|/)(?:node_modules|dist|build|out|target|generated|coverage|tmp|temp|\.?venv|\.cache|\.git|\.terret|\.next|__pycache__"
    r"|\.env(?:\.local)?|origin|upstream|refs)(?:/|$)"
)
_ENTRY = re.compile(r"[\s>]*(?:[-*+]|\d+\.|\|)\s*[*_]*")
_POINTER = re.compile(r"\b(?:see|read|consult|follow|edit|update|in|under|at|from)(?: the| also)?:?$", re.IGNORECASE)
_IMPORTED = re.compile(r"(?:\bimport.*|_ from)$", re.IGNORECASE)
_ANY = re.compile(r"\b(?:an?|any|each|every|own)$", re.IGNORECASE)
_SOURCES = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".mts", ".py", ".rs", ".go", ".md", ".mdx", ".json", ".h")
_MANY = 10
_BLUEPRINTS = (".example", ".sample", ".template", ".in", ".dist")
_COMMON_ENDINGS = {ending[1:] for ending in _SOURCES} | {
    "sh",
    "toml",
    "yaml",
    "yml",
    "jsonc",
    "cc",
    "cpp",
    "java",
    "kt",
    "rb",
}
_NO_FILE = re.compile(r"[A-Z][a-z\d]*\.js|(?:node|next|vue|three|d3)\.js|\.(?:d|spec|test|stories)\.\w+")


class StalePaths:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing

    def check(self, page: Page) -> Iterator[Fault]:
        for passage in page.markdown.passages:
            for code in passage.code:
                if not code.in_link:
                    yield from list(self._missing(page, passage, code)) or self.suspect(page, code.line, code.text)

    def _missing(self, page: Page, passage: Passage, code: Code) -> Iterator[Fault]:
        if not (path := _path_in(code.text)) or self._is_here(page, path):
            return
        if is_example(page, code.start) or may_be_absent(page, code.start, code.end):
            return
        before = words_before(page, code.start)
        is_module = _IMPORTED.search(before) and "." not in path and not path.endswith("/")
        if is_module or _ANY.search(before):
            return
        leads = code is passage.code[0] and _marker(page, passage) is not None
        pointed_at = bool(leads or _POINTER.search(before)) and path == _plain(code.text)
        is_exact = leads and pointed_at and self._is_among_exact_paths(page, passage)
        yield from self._judge(page, code.line, path, pointed_at, is_exact)

    def suspect(self, page: Page, line: int, text: str) -> Iterator[Fault]:
        """Neither the wording nor a namesake excuses a path that was there when the line was written."""
        path = _PATTERN_START.sub("", _plain(text))
        if not _PATH_LIKE.search(path):
            return
        places = _places(page, path)
        missing = list(takewhile(lambda base: not self._listing.exists(places[base]), places))
        # If it is found further up, only the folder that the page speaks for has a better claim.
        gone = tuple(places[base] for base in missing if len(missing) == len(places) or base == home_of(page))
        if gone and not any(map(self._listing.is_opaque, gone)):
            message = f"`{path}` has been moved or deleted since this was written."
            yield fault("stale-path", page.path, line, message, unless_ignored=gone, if_once=Once(gone))

    def _is_among_exact_paths(self, page: Page, entry: Passage) -> bool:
        """Whether the other entries of its list or table are all there as written, so that no namesake will do."""
        headings = [heading.line for heading in page.markdown.headings]
        section, marker = bisect.bisect(headings, entry.line), _marker(page, entry)
        at = bisect.bisect_left(page.markdown.passages, entry.start, key=lambda passage: passage.start)
        paths = [
            _path_in(other.code[0].text)
            for other in page.markdown.passages[max(at - 10, 0) : at + 10]
            if other is not entry and bisect.bisect(headings, other.line) == section and _marker(page, other) == marker
        ]
        found = [self._is_here(page, path) for path in paths if path]
        return len(found) > 1 and all(found)

    def check_program(self, page: Page, line: int, word: str) -> Iterator[Fault]:
        """For the file that a command runs."""
        if "/" in word and (path := _path_in(word)) == word and not self._is_here(page, word):
            yield from self._judge(page, line, path, "." in posixpath.basename(word))

    def _is_here(self, page: Page, path: str) -> bool:
        return any(self._listing.exists(place) for place in _places(page, path).values())

    def _judge(self, page: Page, line: int, path: str, pointed_at: bool, is_exact: bool = False) -> Iterator[Fault]:
        places = _places(page, path)
        tail = re.sub(r"^(?:\.{0,2}/)+", "", posixpath.normpath(path))
        first, is_nested = tail.partition("/")[0], "/" in tail
        homes = [b for b, place in places.items() if is_nested and self._listing.is_folder(_head(place, tail, first))]
        if not places or any(map(self._listing.is_opaque, places.values())):
            return
        if not (homes or self._looks_like_ours(page, path, tail, pointed_at)):
            return
        if self._is_module(path):
            return
        # A path that starts in a folder at home is not kept fresh by a namesake in some other package.
        starts_at_home = homes[:1] == [home_of(page)]
        within = None if starts_at_home else home_of(page) if pointed_at and not is_nested else ""
        for spelling in _spellings(tail):
            others = [] if is_exact and spelling == tail else self._listing.ending_with(spelling)
            if any(_is_meant(page, line, other[: -len(spelling)].rstrip("/"), within) for other in others):
                return
        message = f"`{path}` does not exist."
        if len(namesakes := self._listing.ending_with(posixpath.basename(tail))) == 1:
            message += f" Did it move to {namesakes[0]}?"
        found = fault("stale-path", page.path, line, message, unless_ignored=tuple(places.values()))
        folders = folders_down_to(path.rstrip("/"))[1:-1]
        yield replace(found, folder=next((f for f in folders if not self._is_here(page, f)), "".join(folders[-1:])))

    def _looks_like_ours(self, page: Page, path: str, tail: str, pointed_at: bool) -> bool:
        """For a path that starts in no known folder: a branch, a package or a user's file can look the same."""
        if page.kind not in ("rules", "map") or path.startswith("../"):
            return False
        # `.test.ts` is how names end, where `.eslintrc.json` is a name.
        if tail.startswith(".") and any(other.endswith(tail) for other in self._listing.paths):
            return False
        stem, dot, ending = posixpath.basename(tail).rpartition(".")
        is_file = bool(stem and dot) and (
            ending in _COMMON_ENDINGS or ("/" in tail and ending in self._listing.endings)
        )
        return not path.startswith("/") and (is_file or (pointed_at and path.endswith("/")))

    def _is_module(self, path: str) -> bool:
        """Whether this is how one of the repository's packages is imported, as in `name/client`."""
        if "." in path or path.endswith("/"):
            return False
        name = path.partition("/")[0]
        files = (file for file in self._listing.files_named("package.json") if f"/{name}/package.json" in f"/{file}")
        return any(read_package(self._listing, file).name == name for file in files)


def joined_by_folder(faults: Iterable[Fault]) -> Iterator[Fault]:
    """Many stale paths of one page in one folder have one cause, and are reported at the first of them."""
    groups: dict[tuple[str, str], list[Fault]] = {}
    for found in faults:
        groups.setdefault((found.finding.file, found.folder), []).append(found)
    for (_, folder), group in groups.items():
        if folder and len(group) >= _MANY:
            first = min((found.finding for found in group), key=lambda finding: finding.line)
            more = f"The same goes for {len(group) - 1} more paths in `{folder}/`."
            yield Fault(replace(first, message=f"{first.message} {more}"))
        else:
            yield from group


def _is_meant(page: Page, line: int, base: str, within: str | None) -> bool:
    """Whether the page may mean a path from `base`: that is above it, below `within`, or named near the path."""
    if is_within(page.folder, base) or (within is not None and is_within(base, within)):
        return True
    return bool(re.search(rf"(?<![\w-]){re.escape(posixpath.basename(base))}(?![\w-])", page.section_at(line), re.I))


def _marker(page: Page, passage: Passage) -> str | None:
    """What stands before the code span that opens a list item or a table row."""
    match = _ENTRY.fullmatch(page.markdown.text, passage.start, passage.code[0].start) if passage.code else None
    return match[0] if match else None


def _plain(text: str) -> str:
    match = _PATH.fullmatch(text) if len(text) < 300 else None
    return match["path"] if match else ""


def _path_in(text: str) -> str:
    """The path that a code span names, or for a pattern the folder that it starts from."""
    path = _PATTERN_START.sub("", _plain(text))
    if not _PATH_LIKE.search(path) or path.startswith(("@", "-", "//")) or "," in path:
        return ""
    if is_placeholder(path) or _HOST.match(path) or _MADE.search(path) or _NO_FILE.fullmatch(path):
        return ""
    return path


def home_of(page: Page) -> str:
    """The folder that a page speaks for."""
    return component_of(page.path) if page.skill_folder is None else page.skill_folder


def _places(page: Page, path: str) -> dict[str, str]:
    """Where `path` is from each folder that it may start in, nearest first."""
    bases = reversed(folders_down_to(page.folder)) if page.loaded else [page.folder]
    places = {base: posixpath.normpath(posixpath.join(base, path.lstrip("/"))) for base in bases}
    return {base: place for base, place in places.items() if not place.startswith("..")}


def _head(place: str, tail: str, first: str) -> str:
    return place[: -len(tail)] + first


def _spellings(path: str) -> list[str]:
    """As written, as an import names a module, as Go names a symbol, and as the file that it is copied from."""
    stem, ending = posixpath.splitext(path)
    spellings = [path, *(path + blueprint for blueprint in _BLUEPRINTS)]
    if ending not in _SOURCES:
        spellings += [path + source for source in _SOURCES]
    if ending in (".js", ".mjs"):
        spellings += [f"{stem}.ts", f"{stem}.tsx", f"{stem}.mts"]
    if ending[1:] and ending[1:] not in _COMMON_ENDINGS and (ending[1].isupper() or "_" in ending or len(ending) > 6):
        spellings += [stem, f"{stem}.py"]
    return spellings
