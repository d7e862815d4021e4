"""Which targets a Makefile has. It is read, never run: even `make -n` executes `$(shell ...)`."""

import fnmatch
import posixpath
import re
from functools import cached_property

from terret.base.errors import TerretError
from terret.hub.checks.listing import Listing

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")

_ASSIGNMENT = re.compile(r"^ *(?:(?:export|override) +)*([\w.-]+)[ \t]*([:?+!]*)=(.*)", re.MULTILINE)
_INCLUDE = re.compile(r"^ *(-|s)?include[ \t]+(.*)", re.MULTILINE)
_INNERMOST = re.compile(r"\$+(?:\(([^()]*)\)|\{([^{}]*)\}|(\w))")
_RULE = re.compile(r"([^:=]+?)&?:(?!:?=)(.*)")
_MAX_FILES = 200
_MAX_EXPANSION = 20_000


class Makefile:
    """What cannot be known without running make is taken to match anything."""

    def __init__(self, listing: Listing, path: str) -> None:
        self._listing = listing
        self._folder = posixpath.dirname(path)
        self._text = ""
        self._variables: dict[str, str] = {}
        self._is_open = False
        self._seen: set[str] = set()
        self._read(path)

    def has(self, target: str) -> bool:
        file = posixpath.join(self._folder, target)
        if self._is_open or (self._listing.exists(file) and not self._listing.is_folder(file)):
            return True
        for pattern in self._targets:
            # A wholly computed name is most often a file to build, or one of a list that the Makefile spells out.
            if self._mentions(target) if pattern == "*" else fnmatch.fnmatchcase(target, pattern):
                return True
        return "." in target or "/" in target

    def _mentions(self, target: str) -> bool:
        return bool(re.search(rf"^(?!\t|\.PHONY).*[=,].*(?<![\w-]){re.escape(target)}(?![\w-])", self._text, re.M))

    @cached_property
    def _targets(self) -> set[str]:
        targets = set()
        for line in self._text.split("\n"):
            if line.startswith("\t") or ":" not in line or _ASSIGNMENT.match(line):
                continue
            if not (rule := _RULE.match(self._expand(line))):
                continue
            names = rule[1].split()
            if "%" in names or ".DEFAULT" in names or (names == [".PHONY"] and "*" in rule[2].split()):
                return {"?*"}
            targets |= {re.sub(r"[*%]+", "*", name) for name in names}
        return targets

    def _read(self, path: str) -> None:
        if path in self._seen:
            return
        self._seen.add(path)
        try:
            text = self._listing.tree.read_text(path)
        except TerretError:
            self._is_open = True
            return
        text = re.sub(r"(?<!\\)#.*", "", text.replace("\\\n", " "))
        self._text += f"{text}\n"
        for name, operator, value in _ASSIGNMENT.findall(text):
            value = "*" if operator == "!" else value.strip().replace(f"$({name})", "")
            self._variables[name] = f"{self._variables.get(name, '')} {value}".strip()
        for optional, names in _INCLUDE.findall(text):
            for name in self._expand(names).split():
                found = self._included(name)
                self._is_open |= (not found and not optional) or len(self._seen) + len(found) > _MAX_FILES
                for other in [] if self._is_open else found:
                    self._read(other)

    def _included(self, name: str) -> list[str]:
        if "*" not in name:
            path = posixpath.normpath(posixpath.join(self._folder, name))
            return [path] if self._listing.exists(path) else []
        ending = re.sub(r"^[*./]*/", "", name)
        return fnmatch.filter(self._listing.paths, f"*{ending}") if ending.strip("*") else []

    def _expand(self, text: str) -> str:
        for _ in range(20):
            text, count = _INNERMOST.subn(self._value, text[:_MAX_EXPANSION])
            if not count:
                break
        return text

    def _value(self, match: re.Match[str]) -> str:
        call = match[1] or match[2] or match[3] or ""
        if found := re.match(r"addprefix +([^,]*),", call):
            return f"{found[1]}*"
        if found := re.match(r"(?:patsubst [^,]*,|foreach [^,]*,[^,]*,|[\w.-]+:[^=]*=)([^,]*)", call):
            return found[1].replace("%", "*") if re.search("[%*]", found[1]) else "*"
        return self._variables.get(call, "*")[:_MAX_EXPANSION]
