"""`terret hub promote`: moving the reusable layer to the root's `_agents/`, whole or not at all."""

import contextlib
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from terret.base.errors import RefusedError, TerretError
from terret.base.git import find_repository, git, split_paths
from terret.base.json_text import parse_json
from terret.base.text import edit_text
from terret.hub.changes import File, Symlink, apply_changes, read_entry
from terret.hub.index import INDEX_PATH, has_own_index, write_index
from terret.hub.layout import HUB_FOLDER, LAYER_FOLDER, MANIFESTS, PERSONAS_FOLDER, find_hubs, in_hub_folder
from terret.hub.manifests import LISTS, dump_manifest, read_manifest
from terret.hub.personas import persona_files, read_persona
from terret.hub.relocation import Relocation
from terret.hub.sync.engine import sync
from terret.hub.sync.record import read_sync_record
from terret.hub.tree import Tree, list_files
from terret.skills.shelf import SKILLS_FOLDER

_MARKDOWN = (".md", ".mdx", ".mdc", ".markdown")
# An installed skill is locked by its digest, so an edit would count as tampering.
_INSTALLED_SKILLS = f"{SKILLS_FOLDER}/"
_UNREADABLE_MANIFEST = ("unreadable", "bad-json", "bad-schema", "repeated-key")


@dataclass(frozen=True)
class Promotion:
    layers: tuple[str, ...] = ()
    """The folders that moved. None did if the layer was already at the root."""
    moved: tuple[tuple[str, str], ...] = ()
    rewritten: tuple[str, ...] = ()
    synced: bool = False
    """The vendors' files were up to date before, so they were brought up to date again."""
    warnings: tuple[str, ...] = ()


def promote(folder: Path) -> Promotion:
    """Changes the working tree of the repository around `folder`, and stages nothing."""
    tree = Tree(find_repository(folder).root)
    paths = list_files(tree.root)
    found = find_hubs(paths).layers
    if not found:
        raise TerretError("no-hub", f"This repository has no {LAYER_FOLDER} folder.", "Make a hub with `terret init`.")
    if not (layers := tuple(layer for layer in found if layer != HUB_FOLDER)):
        return Promotion()
    owned = read_sync_record(tree.root).owned
    was_in_sync = bool(owned) and _is_in_sync(tree.root)
    move = Relocation(tree, layers, frozenset(item.path for item in owned if not item.key))
    done = _move(move, paths)
    if has_own_index(tree) and find_hubs(paths).hubs and write_index(tree.root).changed:
        done = replace(done, rewritten=tuple(sorted({*done.rewritten, INDEX_PATH})))
    # A sync that would also make changes of its own is for the person to start.
    synced = was_in_sync and not sync(tree.root).failed
    if owned and not synced:
        return replace(done, warnings=("The vendors' files still use the old place. Run `terret sync`.",))
    return replace(done, synced=synced, warnings=tuple(_leftovers(move)))


def _is_in_sync(root: Path) -> bool:
    outcome = sync(root, check=True)
    return not outcome.changes and not outcome.failed


def _move(move: Relocation, paths: list[str]) -> Promotion:
    tree, layers = move.tree, move.layers
    leaving = [path for layer in layers for path in _files_in(tree, layer)]
    sources: dict[str, list[str]] = defaultdict(list)
    for path in leaving:
        sources[move.moved(path)].append(path)
    conflicts = list(_persona_clashes(move))
    arriving = {target: _merged(move, target, origins, conflicts) for target, origins in sources.items()}
    staying = [path for path in paths if move.moved(path) == path and path not in arriving and not move.is_copy(path)]
    edited = {path: entry for path in staying if (entry := _edited(move, path, conflicts))}
    if conflicts:
        listed = "".join(f"\n  {conflict}" for conflict in dict.fromkeys(conflicts))
        advice = "Mend, merge or rename these files, then run `terret hub promote` again."
        raise RefusedError("promote-conflict", f"The layer cannot move, and nothing was changed:{listed}", advice)
    rewritten = sorted([*edited, *(path for path in arriving if tree.has(path))])
    apply_changes(tree.root, {**arriving, **edited, **dict.fromkeys(leaving)})
    for layer in layers:
        _remove_empty_folders(move, layer)
    moved = tuple((path, move.moved(path)) for path in leaving)
    return Promotion(layers, moved, tuple(rewritten))


def _files_in(tree: Tree, folder: str) -> Iterator[str]:
    """All that is there, ignored or not. A link to a folder counts as a file."""
    for name in tree.names(folder):
        path = f"{folder}/{name}"
        if name == ".git":
            raise RefusedError("promote-conflict", f"{folder} is a repository of its own.", "Move it with git first.")
        if (tree.root / path).is_dir() and not (tree.root / path).is_symlink():
            yield from _files_in(tree, path)
        else:
            yield path


def _merged(move: Relocation, target: str, origins: list[str], conflicts: list[str]) -> File | Symlink | None:
    """What `target` will hold. Manifests merge, the root's entries last so that they win. Others must agree."""
    origins = [*origins, target] if move.tree.has(target) else origins
    if target in (f"{HUB_FOLDER}/{name}" for name in MANIFESTS):
        documents = [_manifest(move, origin, conflicts) for origin in origins]
        merged = move.manifest(target, documents)
        for origin, document in zip(origins, documents, strict=True):
            lost = [key for key, value in document.items() if key not in LISTS and merged[key] != value]
            conflicts += [f"{origin} and {origins[-1]} disagree on `{key}`." for key in lost]
        return File(dump_manifest(merged).encode(errors="backslashreplace"))
    versions = [_edited(move, origin, conflicts) or read_entry(move.tree.root, origin) for origin in origins]
    contents = [version.content if isinstance(version, File) else version for version in versions]
    conflicts += [f"{o} and {origins[-1]} differ." for o, c in zip(origins, contents, strict=True) if c != contents[-1]]
    return versions[-1]


def _edited(move: Relocation, path: str, conflicts: list[str]) -> File | Symlink | None:
    """The new content of a file that refers to the layer or moves with it, or None if it needs no change."""
    full, name = move.tree.root / path, posixpath.basename(path)
    if full.is_symlink():
        target = move.symlink(path, old := os.readlink(full))
        return Symlink(target) if target != old else None
    is_manifest = name in MANIFESTS or (name.endswith(".json") and _is_inherited(move, path))
    if (
        not (is_manifest or name.lower().endswith(_MARKDOWN))
        or _INSTALLED_SKILLS in path
        or not move.tree.is_file(path)
    ):
        return None
    entry = read_entry(move.tree.root, path)
    # Without its zero bytes, UTF-16 text shows the name too.
    if not isinstance(entry, File) or (
        move.moved(path) == path and b"_harness" not in entry.content.replace(b"\0", b"")
    ):
        return None
    if is_manifest:
        document = _manifest(move, path, conflicts if in_hub_folder(path) else [])
        new = move.manifest(move.moved(path), [document])
        return File(dump_manifest(new).encode(errors="backslashreplace"), entry.mode) if new != document else None
    try:
        content = edit_text(entry.content, lambda text: move.markdown(path, text))
    except UnicodeError:
        conflicts.append(f"{path} is not valid text, so its links cannot be rewritten.")
        return None
    return File(content, entry.mode) if content != entry.content else None


def _is_inherited(move: Relocation, path: str) -> bool:
    """A manifest that others inherit may have any name."""
    if not in_hub_folder(path):
        return False
    manifest = read_manifest(move.tree.root, path)
    return bool(manifest.inherits or manifest.entries)


def _manifest(move: Relocation, path: str, conflicts: list[str]) -> dict[str, Any]:
    if faults := [p for p in read_manifest(move.tree.root, path).problems if p.code in _UNREADABLE_MANIFEST]:
        conflicts += [f"{path}:{fault.line}: {fault.message}" for fault in faults]
        return {}
    document: dict[str, Any] = parse_json(move.tree.read_text(path), path)
    return document


def _persona_clashes(move: Relocation) -> Iterator[str]:
    """Once two personas of one name share a folder, nothing says which of them wins."""
    seen: dict[str, str] = {}
    for folder in (f"{place}/{PERSONAS_FOLDER}" for place in (HUB_FOLDER, *move.layers)):
        for path in persona_files(move.tree.root, folder) if move.tree.is_folder(folder) else ():
            name = read_persona(move.tree.root, path).name
            if move.moved(other := seen.setdefault(name, path)) != move.moved(path):
                yield f"{path} and {other} are both named {name}."


def _remove_empty_folders(move: Relocation, layer: str) -> None:
    root = move.tree.root
    for folder, _, _ in os.walk(root / layer, topdown=False):
        with contextlib.suppress(OSError):
            (root / move.moved(Path(folder).relative_to(root).as_posix())).mkdir(parents=True, exist_ok=True)
            os.rmdir(folder)


def _leftovers(move: Relocation) -> Iterator[str]:
    for layer in move.layers:
        for path in split_paths(git(move.tree.root, "grep", "-lzIF", "--untracked", "-e", layer, check=False)):
            yield f"{path} still names {layer}."
