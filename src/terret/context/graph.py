"""Which files depend on which."""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property

from terret.context.codebase import Codebase
from terret.context.imports import Resolver, family_of
from terret.context.outlines import Outline

_GO_MODULE = re.compile(r"^module\s+\"?([^\s\"]+)", re.MULTILINE)


class Graph:
    """`deleted` holds the outlines of files that are gone, so that what still imports them is found."""

    def __init__(self, codebase: Codebase, deleted: dict[str, Outline]) -> None:
        self._codebase = codebase
        self._deleted = deleted
        self._words: dict[str, set[str]] = {}
        modules = {
            match[1]: posixpath.dirname(path)
            for path in codebase.files
            if posixpath.basename(path) == "go.mod" and (match := _GO_MODULE.search(codebase.text(path)))
        }
        self._resolver = Resolver([*codebase.files, *deleted], modules)

    def imports(self, paths: Iterable[str]) -> dict[str, list[str]]:
        """For each of `paths`, the files that its imports name. That is every file of a Go package."""
        return {
            path: sorted({target for name in outline.imports for target in self._resolver.resolve(path, name)})
            for path, outline in self._codebase.outlines(list(paths)).items()
        }

    def dependencies(self, path: str) -> list[str]:
        visible = {*self.imports([path])[path], *self._resolver.siblings(path)}
        return sorted(target for target in visible if self._uses(path, target))

    def dependents(self, path: str) -> list[str]:
        return [user for user in self._users.get(path, ()) if self._uses(user, path)]

    @cached_property
    def _users(self) -> dict[str, list[str]]:
        users: dict[str, list[str]] = {}
        for path, targets in self.imports(self._codebase.files).items():
            for target in {*targets, *self._resolver.siblings(path)}:
                users.setdefault(target, []).append(path)
        return users

    def _uses(self, user: str, target: str) -> bool:
        """Go and Java see whole packages, so there a file must also name something that the other defines."""
        family = family_of(target)
        if family not in ("go", "java"):
            return True
        if user not in self._words:
            self._words[user] = set(re.findall(r"\w+", self._codebase.text(user)))
        symbols = (self._deleted.get(target) or self._codebase.outline(target)).symbols
        names = {symbol.name if family == "go" else symbol.parent or symbol.name for symbol in symbols}
        if family == "go" and posixpath.dirname(user) != posixpath.dirname(target):
            names = {name for name in names if name[0].isupper()}
        return not self._words[user].isdisjoint(names - {"init", "main", "_"})
