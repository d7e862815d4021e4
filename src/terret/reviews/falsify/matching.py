"""Telling which test in the files a runner's result is about."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable

from terret.reviews.falsify.outcomes import Result
from terret.reviews.falsify.trees import Trees
from terret.reviews.falsify.units import Unit


class Matcher:
    def __init__(self, tests: Iterable[Unit], trees: Trees, tree: str) -> None:
        self._files = defaultdict[str, list[Unit]](list)
        self._python = defaultdict[str, list[Unit]](list)
        for test in tests:
            self._files[test.file].append(test)
            if test.family == "python":
                self._python[test.path[-1]].append(test)
        self._packages = {file: _go_package(file, trees, tree) for file in self._files if file.endswith(".go")}

    def tests_of(self, result: Result) -> list[Unit]:
        """Usually one test or none. A result about a whole file or class has all of its tests."""
        if result.family == "python":
            return self._python_tests(result)
        if result.family == "rust":
            return [test for tests in self._files.values() for test in tests if _is_rust_test(test, result)]
        if result.family == "go":
            files = [file for file, package in self._packages.items() if package == result.file]
            tests = [test for file in files for test in self._files[file]]
            return tests if result.whole else _go_tests(tests, result)
        tests = self._files.get(result.file, [])
        return tests if result.whole else _script_tests(tests, result)

    def _python_tests(self, result: Result) -> list[Unit]:
        if result.whole:
            tests = (test for tests in self._python.values() for test in tests)
            return [test for test in tests if f".{result.name}." in f".{'.'.join(_python_path(test))}"]
        name = result.path[-1].partition("[")[0] if result.path else ""
        path = (*result.path[:-1], name)
        if named := [test for test in self._python.get(name, []) if _python_path(test)[-len(path) :] == path]:
            return named
        # An inherited test runs under the name of another class, and a generated one under a longer name.
        tests = (
            test for file, tests in self._files.items() if f"/{file}".endswith(f"/{result.file}") for test in tests
        )
        return [test for test in tests if test.holds(result.line) and name.startswith(test.path[-1])]


def _python_path(test: Unit) -> tuple[str, ...]:
    return (*re.split("[/.]", test.file.removesuffix(".py").removesuffix("/__init__")), *test.path)


def _script_tests(tests: list[Unit], result: Result) -> list[Unit]:
    """Titles come first, as a compiler may have moved the lines."""

    def fits(test: Unit) -> bool:
        titles = result.path[-len(test.patterns) :]
        pairs = zip(test.patterns, titles, strict=False)
        return len(titles) == len(test.patterns) and all(re.fullmatch(p, title, re.DOTALL) for p, title in pairs)

    def closeness(test: Unit) -> tuple[bool, int, int]:
        return test.holds(result.line), len(test.path), len("".join(test.patterns).replace(".*", ""))

    fitting = list(filter(fits, tests)) or [test for test in tests if test.holds(result.line)]
    best = max(map(closeness, fitting), default=None)
    return [test for test in fitting if closeness(test) == best]


def _go_tests(tests: list[Unit], result: Result) -> list[Unit]:
    fitting = [test for test in tests if re.fullmatch("/".join(test.patterns) + "(/.*)?", result.name)]
    deepest = max((len(test.patterns) for test in fitting), default=0)
    return [test for test in fitting if len(test.patterns) == deepest]


def _go_package(file: str, trees: Trees, tree: str) -> str:
    parts = file.split("/")[:-1]
    manifests = [os.path.join(*parts[:depth], "go.mod") for depth in range(len(parts), -1, -1)]
    for manifest, content in trees.read(tree, manifests).items():
        if module := re.search(r'^module\s+"?([^\s"]+)', content.decode(errors="replace"), re.MULTILINE):
            return "/".join([module[1], *parts[manifest.count("/") :]])
    return "command-line-arguments"


def _is_rust_test(test: Unit, result: Result) -> bool:
    if test.family != "rust" or test.path[-1] not in result.path:
        return False
    modules: list[str] = []
    if not f"/{test.file}".endswith(f"/{result.file}"):
        _, inside, rest = f"/{test.file}".rpartition(f"/{os.path.dirname(result.file) or 'src'}/")
        modules = rest.removesuffix(".rs").removesuffix("/mod").split("/")
        if not inside:
            return False
    path = (*modules, *test.path)
    return result.path[: len(path)] == path
