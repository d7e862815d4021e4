"""Reading a patch: which files it changes, and which of those deserve a look before it is applied."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

HEADER = b"diff --git "
BINARY = b"GIT binary patch"
_LINK_MODE = b"120000"

_SENSITIVE = {
    "git hook or setting": r"(^|/)(\.husky/|\.githooks/|\.pre-commit-config\.ya?ml$|\.?lefthook[^/]*$"
    r"|\.gitmodules$|\.gitconfig$|\.gitattributes$|\.lfsconfig$|HEAD$)",
    "CI file": r"^(\.github/(workflows|actions)/|\.(gitea|forgejo)/workflows/"
    r"|\.(circleci|buildkite|ci|gitlab|woodpecker)/"
    r"|\.(gitlab-ci|travis|drone|woodpecker)\.ya?ml$|(azure|bitbucket)-pipelines\.ya?ml$)|(^|/)Jenkinsfile$",
    "agent or editor setting": r"(^|/)(\.(claude|codex|gemini|opencode|pi|cursor|copilot|hermes)/"
    r"|\.(vscode|idea|devcontainer)/"
    r"|\.agents/|\.github/(hooks|agents|skills)/|\.mcp\.json$|opencode\.jsonc?$|\.envrc$)",
    "lock file": r"(\.lock|[.-]lock\.(json|ya?ml|toml)|\.lockb|\.lockfile|(^|/)(go\.sum|npm-shrinkwrap\.json))$",
}
_AFFECTS_CHECKS = (
    r"(^|/)(tests?|testing|testdata|spec|__tests__|__snapshots__|__mocks__)/"
    r"|(^|/)(tests?_[^/]*|tests?\.py|conftest\.py|sitecustomize\.py|[^/]*(_test|_spec|\.test|\.spec)\.\w+)$"
    r"|(^|/)[^/]*Tests?\.(java|kt|cs|php|swift)$"
    r"|(^|/)(pyproject\.toml|setup\.(py|cfg)|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|\.coveragerc|\.?ruff\.toml|mypy\.ini"
    r"|package\.json|tsconfig[^/]*\.json|[^/]*\.config\.[cm]?[jt]s|\.mocharc[^/]*|go\.(mod|work)|Cargo\.toml|build\.rs"
    r"|(GNUm|M|m)akefile|[^/]*\.mk|[Jj]ustfile|CMakeLists\.txt|meson\.build|pom\.xml|build\.gradle(\.kts)?|BUILD(\.bazel)?)$"
)


@dataclass(frozen=True)
class Change:
    path: str
    status: Literal["added", "modified", "deleted"]
    is_link: bool = False
    """The path is a symbolic link once the patch is applied."""
    added: int = 0
    removed: int = 0


def read_changes(patch: Path) -> list[Change]:
    """One change for each path, in the patch's order."""
    changes: dict[str, Change] = {}
    for change in _sections(patch):
        if earlier := changes.get(change.path):  # a file that became a link, or the reverse, has two sections
            change = Change(change.path, "modified", change.is_link, change.added, earlier.removed)
        changes[change.path] = change
    return list(changes.values())


def sensitivity(path: str) -> str | None:
    """Why a change to this path could run code, or alter what is trusted, without the user opening the file."""
    return next((why for why, pattern in _SENSITIVE.items() if re.search(pattern, path, re.IGNORECASE)), None)


def affects_checks(path: str) -> bool:
    """Whether a file is a test or build configuration, so that changing it can turn a check green."""
    return re.search(_AFFECTS_CHECKS, path) is not None


def _sections(patch: Path) -> Iterator[Change]:
    header: list[bytes] = []
    counts: dict[bytes, int] | None = None
    with open(patch, "rb") as file:
        for line in file:
            if line.startswith(HEADER):
                if header:
                    yield _change(header, counts or {})
                header, counts = [line], None
            elif counts is not None:
                counts[line[:1]] = counts.get(line[:1], 0) + 1
            elif line.startswith((b"@@", BINARY)):
                counts = {}
            else:
                header.append(line)
    if header:
        yield _change(header, counts or {})


def header_path(line: bytes) -> str:
    """The path that a `diff --git` line names."""
    # Renames are never recorded, so the header holds the same name twice.
    names = line[len(HEADER) : -1]
    name = names[: len(names) // 2]
    if name.startswith(b'"'):
        name = codecs.decode(name[1:-1], "unicode_escape").encode("latin-1")
    return os.fsdecode(name[2:])


def _change(header: list[bytes], counts: dict[bytes, int]) -> Change:
    deleted = any(line.startswith(b"deleted file mode") for line in header)
    new = any(line.startswith(b"new file mode") for line in header)
    link = any(line.startswith((b"new ", b"index ")) and line.split()[-1] == _LINK_MODE for line in header)
    status: Literal["added", "modified", "deleted"] = "deleted" if deleted else "added" if new else "modified"
    return Change(header_path(header[0]), status, link, counts.get(b"+", 0), counts.get(b"-", 0))
