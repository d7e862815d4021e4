"""A component's folders and docs, described in the words of its own files."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator

from terret.hub.prose import first_sentence, summary_of, title_of
from terret.hub.scaffold.packages import packages_in
from terret.hub.scaffold.survey import Survey

_LANGUAGES = {
    "C": "c",
    "C#": "cs",
    "C++": "cc cpp",
    "Go": "go",
    "Java": "java",
    "JavaScript": "js jsx mjs cjs",
    "Kotlin": "kt",
    "PHP": "php",
    "Protocol buffers": "proto",
    "Python": "py",
    "Ruby": "rb",
    "Rust": "rs",
    "Shell": "sh",
    "SQL": "sql",
    "Svelte": "svelte",
    "Swift": "swift",
    "Terraform": "tf",
    "TypeScript": "ts tsx mts",
    "Vue": "vue",
}
_LANGUAGE_OF = {f".{ending}": language for language, endings in _LANGUAGES.items() for ending in endings.split()}
# Folders whose inside is no part of the product's structure.
_ASIDE = re.compile(
    r"_*(?:tests?|specs?|e2e|testdata|fixtures|docs?|examples?|samples?|bench\w*|scripts?|vendor|third[-_]party"
    r"|migrations|static|assets|public|dist|build|templates?)_*"
)
_NOT_A_MODULE = re.compile(r"^test_|[_.](?:test|spec|mock|pb2?|min|gen|generated|d|config)\.")
_MAX_INNER_FOLDERS = 60
_MAX_BARE_FOLDERS = 10
_MAX_GO_FILES = 40
_GO_COMMENT = re.compile(r"^// Package \w+ .*\n(?:// .*\n)*|^/\*\s*(Package \w+ (?s:.*?))\*/", re.MULTILINE)
_PAGE = r"(?:\.(?:md|markdown|mdx|rst|txt|adoc))?"
_GUIDES = {
    "Contributing": r"contributing|contribute",
    "Development": r"develop(?:ment|ing|ers?)(?:[-_]guide)?|hacking",
    "Architecture": r"architecture|design|internals|project[-_]layout",
    "Testing": r"testing",
    "Style guide": r"(?:cod(?:e|ing)[-_])?style(?:[-_]?guide)?|conventions",
}
_OTHER_RULES = ("CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md", ".cursorrules")


def readme_in(survey: Survey, folder: str) -> str | None:
    return _page(survey, folder, "readme")


def docs_of(survey: Survey, folder: str) -> list[tuple[str, str]]:
    """The pages that a contributor needs, each as a label and a path."""
    places = [folder, *(posixpath.join(folder, name) for name in (".github", "docs", "doc"))]
    found = [("README", readme_in(survey, folder))]
    for label, names in _GUIDES.items():
        page = next((page for place in places if (page := _page(survey, place, names))), None)
        # Among the docs, such a page may be meant for users. Its own title tells the reader which.
        own = _title(survey.text(page)) if page and posixpath.dirname(page) in places[2:] else ""
        found.append((own or label, page))
    if place := next((place for place in places[2:] if survey.below(place)), None):
        found.append(("Documentation", _page(survey, place, "readme|index") or place))
    return [(label, path) for label, path in found if path]


def other_rules_in(survey: Survey, folder: str) -> list[str]:
    """Vendors' rule files. Some agents stop reading them once there is an AGENTS.md, so it must lead to them."""
    paths = [path for name in _OTHER_RULES if (path := survey.find(folder, name))]
    return [path for path in paths if survey.text(path).strip() and "AGENTS.md" not in survey.text(path)]


def describe(survey: Survey, folder: str) -> str:
    """One sentence from the folder's manifest, package comment or README, or nothing."""
    return next((sentence for text in _descriptions(survey, folder) if (sentence := first_sentence(text))), "")


def language_in(survey: Survey, folder: str) -> str:
    """The language of most of the folder's files, if there is one."""
    files = survey.below(folder)
    counts = Counter(_LANGUAGE_OF.get(posixpath.splitext(path)[1], "") for path in files)
    return next(
        (language for language, count in counts.most_common(2) if language and count * 3 >= max(len(files), 9)), ""
    )


def largest_modules(survey: Survey, folder: str, component: str) -> list[str]:
    """Where most of a source folder's own code is, if it has enough files for that to be news."""
    sources = [
        p for p in survey.files_in(folder) if posixpath.splitext(p)[1] in _LANGUAGE_OF and survey.tree.is_file(p)
    ]
    modules = [path for path in sources if not _NOT_A_MODULE.search(_name(path))]
    if len(modules) < 5 or _is_aside(folder, component):
        return []
    return sorted(modules, key=lambda path: -(survey.tree.root / path).stat().st_size)[:3]


def folders_by_importance(survey: Survey, folder: str) -> list[str]:
    """The top folders, then the source folders inside them, larger ones first. A parent comes before its children."""
    weights: dict[str, int] = {}

    def children(parent: str) -> list[str]:
        found = [_unwrapped(survey, path) for path in survey.folders_in(parent) if not _name(path).startswith(".")]
        for path in found:
            sources = sum(posixpath.splitext(file)[1] in _LANGUAGE_OF for file in survey.below(path))
            weights[path] = 0 if _is_aside(path, folder) else sources
        return found

    tops = sorted(children(folder), key=lambda path: -weights[path])
    inner = [child for top in tops if weights[top] for child in children(top) if weights[child]]
    inner = sorted(inner, key=lambda path: -weights[path])[:_MAX_INNER_FOLDERS]
    # A long list of bare names says no more than a listing of the folder would.
    return [*tops, *inner[:_MAX_BARE_FOLDERS], *(path for path in inner[_MAX_BARE_FOLDERS:] if describe(survey, path))]


def _unwrapped(survey: Survey, folder: str) -> str:
    """A folder that only holds one other, as `src` often does, stands for that one."""
    while not survey.files_in(folder) and len(inside := survey.folders_in(folder)) == 1:
        if _ASIDE.fullmatch(_name(folder)):
            break
        folder = inside[0]
    return folder


def _is_aside(path: str, component: str) -> bool:
    return any(_ASIDE.fullmatch(part) for part in path[len(component) :].split("/"))


def _name(path: str) -> str:
    return posixpath.basename(path)


def _page(survey: Survey, folder: str, names: str) -> str | None:
    pattern = re.compile(f"(?:{names}){_PAGE}", re.IGNORECASE)
    return next((p for p in survey.files_in(folder) if pattern.fullmatch(_name(p)) and survey.tree.is_file(p)), None)


def _title(page: str) -> str:
    underlined = re.match(r"(?:\s*(?:\.\. .*|=+)\n)*\s*(\w.{0,80})\n=+\n", page[:500])
    return underlined[1] if underlined else title_of(page)


def _descriptions(survey: Survey, folder: str) -> Iterator[str]:
    # In a project of several languages, a minor one's manifest describes only its tooling.
    for package in packages_in(survey, folder)[:1]:
        if package.description != "Add your description here":
            yield package.description
    python = survey.text(survey.find(folder, "__init__.py"))
    if docstring := re.match(r'(?:\s*#.*\n)*\s*r?"""((?s:.*?))"""', python):
        yield docstring[1]
    yield from _go_comments(survey, folder)
    if (readme := readme_in(survey, folder)) and readme.lower().endswith((".md", ".markdown")):
        yield summary_of(survey.text(readme))


def _go_comments(survey: Survey, folder: str) -> Iterator[str]:
    """A package's comment may be in any of its files."""
    files = [path for path in survey.files_in(folder) if path.endswith(".go") and not path.endswith("_test.go")]
    files.sort(key=lambda path: _name(path) not in ("doc.go", f"{_name(folder)}.go"))
    for path in files[:_MAX_GO_FILES]:
        if comment := _GO_COMMENT.search(survey.text(path)[:20_000].partition("\npackage ")[0] + "\n"):
            yield comment[1] or comment[0].replace("// ", "")
