"""Dividing a change into tests and source, and making the tree that has only the tests of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from terret.context.roles import role_of
from terret.reviews.falsify.languages import separate_rust
from terret.reviews.falsify.trees import Trees

_ALSO_TESTS = re.compile(
    r"(^|/)(__snapshots__/|(\.?pytest\.(ini|toml)|(vitest|jest)\.(config|setup|workspace)\.\w+|setupTests\.\w+)$)"
    r"|\.snap$|\.(test|spec)-d\.ts$"
)


@dataclass(frozen=True)
class Split:
    tests: list[str]
    """Changed tests, with their helpers and data."""
    source: list[str]
    inline: list[str]
    """Rust files whose own test modules changed. They are among `tests`, and among `source` if more changed."""
    tree: str
    """The old source with the new tests."""


def is_test_file(path: str) -> bool:
    return role_of(path) in ("test", "fixture") or bool(_ALSO_TESTS.search(path))


def split_change(trees: Trees, old: str, new: str, as_test: Sequence[str] = (), as_source: Sequence[str] = ()) -> Split:
    """`as_test` and `as_source` are patterns, or folders, that overrule what a path suggests."""
    changed = trees.changed(old, new)
    tests = {p for p in changed if not _among(p, as_source) and (_among(p, as_test) or is_test_file(p))}
    source = set(changed) - tests
    rust = [path for path in source if path.endswith(".rs")]
    before, after = trees.read(old, rust), trees.read(new, rust)
    inline, grafts = [], {}
    for path in rust:
        (old_code, old_tests), (new_code, new_tests) = (separate_rust(side.get(path, b"")) for side in (before, after))
        if old_tests == new_tests:
            continue
        inline.append(path)
        if path in before:
            grafts[path] = old_code + b"\n" + new_tests
        if old_code.split() == new_code.split():
            source.remove(path)
    tree = trees.written(trees.mixed(old, new, tests), grafts)
    return Split(sorted([*tests, *inline]), sorted(source), sorted(inline), tree)


def _among(path: str, patterns: Sequence[str]) -> bool:
    cleaned = (pattern.removeprefix("./").rstrip("/") for pattern in patterns)
    return any(fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}/*") for pattern in cleaned)
