"""Which tests a change adds, changes or deletes."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from terret.context.roles import GRAMMARS, extension
from terret.reviews.falsify.languages import find_units, separate_rust
from terret.reviews.falsify.split import Split, is_test_file
from terret.reviews.falsify.trees import Trees
from terret.reviews.falsify.units import Unit

Change = Literal["added", "changed", "indirect", "unchanged"]
"""`indirect` is a change to a helper, fixture or data file that the test shares with others."""


@dataclass(frozen=True)
class Changes:
    tests: dict[Unit, Change]
    """All the tests of the files that were read."""
    deleted: list[Unit]
    support: bool
    """Something changed in the test files that is no test, and so any test may depend on it."""


def find_changes(trees: Trees, old: str, new: str, split: Split) -> Changes:
    before, after = trees.read(old, split.tests), trees.read(new, split.tests)
    (old_units, _), (units, opaque) = _parse(before, split.inline), _parse(after, split.inline)
    fresh, gone = _unmatched(units, old_units, lambda unit: (unit.kind, unit.file, unit.path, unit.text))
    fresh, gone = _unmatched(fresh, gone, lambda unit: (unit.kind, unit.file, unit.path, unit.tokens))
    fresh, gone = _unmatched(fresh, gone, lambda unit: (unit.kind, unit.tokens))  # moved or renamed
    added, deleted = _unmatched(_tests(fresh), _tests(gone), lambda unit: (unit.file, unit.path))
    helpers = [unit for unit in fresh if unit.kind != "test"]

    with_tests = {unit.file for unit in _tests(units)}
    shared = {unit.file for unit in units if unit.file not in with_tests or unit.family == "go"}
    units += _other_users(trees, new, split, [helper for helper in helpers if helper.file in shared])
    tests: dict[Unit, Change] = dict.fromkeys(_tests(units), "unchanged")
    for helper in helpers:
        users = _users(helper, units, shared)
        for test in users:
            if helper.kind == "helper" and len(users) == 1:  # a table or a fixture of its own is part of a test
                tests[test] = "changed"
            elif tests[test] == "unchanged":
                tests[test] = "indirect"
    tests |= dict.fromkeys(_tests(fresh), "changed")
    tests |= dict.fromkeys(added, "added")
    return Changes(tests, deleted, bool(helpers or opaque))


def _tests(units: Iterable[Unit]) -> list[Unit]:
    return [unit for unit in units if unit.kind == "test"]


def _parse(files: Mapping[str, bytes], inline: list[str]) -> tuple[list[Unit], list[str]]:
    """The files' units, and the files that cannot be divided into any."""
    units, opaque = [], []
    for file, content in files.items():
        if (found := find_units(file, content)) is None:
            opaque.append(file)
        elif file in inline:
            in_tests = {unit.text for unit in find_units(file, separate_rust(content)[1]) or ()}
            units += [unit for unit in found if unit.kind == "test" or unit.text in in_tests]
        else:
            units += found
    return units, opaque


def _unmatched(new: list[Unit], old: list[Unit], key: Callable[[Unit], Hashable]) -> tuple[list[Unit], list[Unit]]:
    """What is left of each list once units with equal keys are paired off."""
    if not new or not old:
        return new, old
    waiting = defaultdict[Hashable, list[Unit]](list)
    for unit in old:
        waiting[key(unit)].append(unit)
    left = []
    for unit in new:
        if partners := waiting[key(unit)]:
            partners.pop(0)
        else:
            left.append(unit)
    return left, [unit for units in waiting.values() for unit in units]


def _other_users(trees: Trees, tree: str, split: Split, helpers: list[Unit]) -> list[Unit]:
    """The units of unchanged test files that name one of these helpers."""
    if not (names := {name.encode() for helper in helpers for name in helper.names}):
        return []
    code = (path for path in trees.paths(tree) if extension(path) in GRAMMARS and path not in split.tests)
    files = trees.read(tree, filter(is_test_file, code))
    return _parse({path: text for path, text in files.items() if any(name in text for name in names)}, [])[0]


def _users(helper: Unit, units: list[Unit], shared: set[str]) -> list[Unit]:
    """The tests that depend on a helper, also by way of other helpers. Names decide, so it may find too many."""
    reached, waiting = {helper}, [helper]
    while waiting:
        used = waiting.pop()
        users = [unit for unit in units if unit not in reached and _uses(unit, used, used.file in shared)]
        reached.update(users)
        waiting += [unit for unit in users if unit.kind != "test"]
    return _tests(unit for unit in units if unit in reached)


def _uses(unit: Unit, used: Unit, shared: bool) -> bool:
    if unit.file == used.file:
        sees = unit.path[: len(used.path)] == used.path
    else:
        in_reach = used.family != "go" or os.path.dirname(unit.file) == os.path.dirname(used.file)
        sees = shared and in_reach and used.kind == "helper" and unit.family == used.family
    if used.kind == "setup":
        return sees and unit.kind == "test"
    return sees and (unit.around is used or not used.names.isdisjoint(unit.words))
