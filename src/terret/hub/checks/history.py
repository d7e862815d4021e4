"""Asking git whether what a line names was there when the line was written."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise
from pathlib import Path

from terret.base.git import git, split_blobs, split_paths
from terret.base.text import encoding_of
from terret.hub.checks.pages import Fault, Page

MAX_COMMITS = 500

# A partial clone would download what it lacks. What it lacks is taken as unknown.
_ENVIRONMENT = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none", "GIT_LITERAL_PATHSPECS": "1"}
_OBJECT_ID = re.compile(r"[0-9a-f]{40,64}")

_Line = tuple[str, str, str]


def borne_out(root: Path, suspicions: Collection[Fault], pages: Mapping[str, Page]) -> list[Fault]:
    """Those whose `if_once` held at the last commit, or at the first that had their line as it stands."""
    versions = _versions(root, {found.finding.file for found in suspicions}) if suspicions else {}
    lines = {path: _lines(pages[path].text) for path in versions}
    asked = []
    for found in suspicions:
        file, number = found.finding.file, found.finding.line
        commits = [commit for commit, then in versions.get(file, ()) if lines[file][number - 1] in then]
        if once := found.if_once:
            asked += [(found, once, f"{commit}:{path}") for commit in commits[:1] + commits[-1:] for path in once.paths]
    objects = _object_ids(root, (name for _, _, name in asked))
    texts = _texts(root, (objects[name] for _, once, name in asked if once.pattern and name in objects))
    held = (
        found
        for found, once, name in asked
        if name in objects and (not once.pattern or re.search(once.pattern, texts.get(objects[name], "")))
    )
    return list(dict.fromkeys(held))


def _versions(root: Path, paths: set[str]) -> dict[str, list[tuple[str, set[_Line]]]]:
    """Each file's lines at the last commit, at each that changed it, and at the oldest in reach. Newest first."""
    commits = _git(root, "rev-list", "--first-parent", f"-{MAX_COMMITS}", "HEAD", "--").decode().split()
    if not commits:
        return {}
    points = [(commits[0], path) for path in paths]
    if len(commits) > 1:
        pairs = [f"{commit} {parent}" for commit, parent in pairwise(commits)]
        options = ("--stdin", "-r", "-z", "--name-only", "--no-renames")
        commit = ""
        for entry in split_paths(_git(root, "diff-tree", *options, "--", *paths, lines=pairs)):
            if entry in paths:
                points.append((commit, entry))
            else:
                commit = entry
        points += [(commits[-1], path) for path in paths]
    objects = _object_ids(root, (f"{commit}:{path}" for commit, path in points))
    lines = {name: set(_lines(text)) for name, text in _texts(root, objects.values()).items()}
    versions: dict[str, list[tuple[str, set[_Line]]]] = {}
    for commit, path in points:
        versions.setdefault(path, []).append((commit, lines.get(objects.get(f"{commit}:{path}", ""), set())))
    return versions


def _lines(text: str) -> list[_Line]:
    """Each line with the heading and the lead-in above it, as a change to those may change what it means."""
    lines, heading, lead_in = [], "", ""
    for line in map(str.strip, re.split(r"\r\n?|\n", text)):
        lines.append((heading, lead_in, line))
        if line.startswith("#"):
            heading, lead_in = line, ""
        elif line.rstrip("*_").endswith(":"):
            lead_in = line
    return lines


def _object_ids(root: Path, names: Iterable[str]) -> dict[str, str]:
    asked = [name for name in dict.fromkeys(names) if name.isprintable()]
    answers = os.fsdecode(_git(root, "cat-file", "--batch-check=%(objectname)", lines=asked)) if asked else ""
    pairs = zip(asked, answers.split("\n"), strict=False)
    return {name: answer for name, answer in pairs if _OBJECT_ID.fullmatch(answer)}


def _texts(root: Path, objects: Iterable[str]) -> dict[str, str]:
    asked = list(dict.fromkeys(objects))
    blobs = split_blobs(_git(root, "cat-file", "--batch", lines=asked) if asked else b"")
    pairs = zip(asked, blobs, strict=False)
    return {name: data.decode(encoding_of(data), "replace") for name, data in pairs if data is not None}


def _git(root: Path, *args: str, lines: Iterable[str] = ()) -> bytes:
    stdin = os.fsencode("".join(f"{line}\n" for line in lines))
    return git(root, *args, stdin=stdin, env=_ENVIRONMENT, check=False)
