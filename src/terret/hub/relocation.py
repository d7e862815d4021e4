"""How paths, links and manifests read once the reusable layer is in the root's `_agents/`. Writes nothing."""

import posixpath
import re
from dataclasses import dataclass
from typing import Any

from terret.hub.bridges import BRIDGE_FILES
from terret.hub.documents import document_kind
from terret.hub.layout import (
    HUB_FOLDER,
    LAYER_FOLDER,
    RULES_FILE,
    component_of,
    folders_down_to,
    in_hub_folder,
    is_within,
)
from terret.hub.links import link_to, resolve_link, rewrite_links
from terret.hub.manifests import LISTS
from terret.hub.prose import root_link
from terret.hub.tree import Tree

_RULE_FILES = (RULES_FILE, *BRIDGE_FILES)
_MENTION = re.compile(rf"(?<![\w./:%-])(?:[\w.-]*/)*{LAYER_FOLDER}(?:/[\w.-]*\w)*/?(?![\w-])")
_SYNCED_BLOCK = re.compile(r"(^<!-- terret sync: \w+ -->.*?^<!-- terret sync: end -->)", re.MULTILINE | re.DOTALL)
_DESIGN_FIELD = re.compile(r"""^design_doc:[ \t]*["']?(?P<path>[^\s"']+)""", re.MULTILINE)


@dataclass(frozen=True)
class Relocation:
    tree: Tree
    layers: tuple[str, ...]
    """The `_harness` folders that move."""
    copies: frozenset[str]
    """The files and folders that `terret sync` wrote. It would take a change to one for a person's edit."""

    def is_copy(self, path: str) -> bool:
        return not self.copies.isdisjoint(folders_down_to(path))

    def moved(self, path: str) -> str:
        return next((HUB_FOLDER + path[len(layer) :] for layer in self.layers if is_within(path, layer)), path)

    def markdown(self, file: str, text: str) -> str:
        """All but the blocks that `terret sync` wrote."""
        parts = _SYNCED_BLOCK.split(text)
        return "".join(part if index % 2 else self._rewritten(file, part) for index, part in enumerate(parts))

    def _rewritten(self, file: str, text: str) -> str:
        """Links are mended everywhere. Paths in running text are only in rules: a design tells of its own day."""
        text = rewrite_links(text, lambda link: self._target(file, link.target))
        if document_kind(file):
            return _DESIGN_FIELD.sub(lambda match: self._design_field(file, match), text, count=1)
        if in_hub_folder(file) or posixpath.basename(file) in _RULE_FILES:
            return _MENTION.sub(lambda match: self._mention(file, match), text)
        return text

    def symlink(self, file: str, target: str) -> str:
        if target.startswith("/"):
            root = f"{self.tree.root}/"
            return root + self.moved(target.removeprefix(root)) if target.startswith(root) else target
        old = posixpath.normpath(posixpath.join(posixpath.dirname(file), target))
        if (self.moved(file), self.moved(old)) == (file, old):
            return target
        return posixpath.relpath(self.tree.root / self.moved(old), (self.tree.root / self.moved(file)).parent)

    def manifest(self, file: str, documents: list[dict[str, Any]]) -> dict[str, Any]:
        """One manifest, to be saved as `file`, that lists what `documents` did, in their order."""
        merged: dict[str, Any] = {}
        for document in documents:
            merged |= {key: value for key, value in document.items() if key not in LISTS}
        for key in LISTS:
            items: dict[str, dict[str, Any]] = {}
            for item in (item for document in documents for item in document.get(key, [])):
                old = posixpath.normpath(item["path"])
                written = item["path"] if (path := self.moved(old)) == old else path
                items[path] = {**items.get(path, {}), **item, "path": written}
            items.pop(file, None)
            if items:
                merged[key] = list(items.values())
        return merged

    def _target(self, file: str, written: str) -> str | None:
        old = resolve_link(file, written)
        if old is None or old.path.startswith(".."):
            return None
        path, now = self.moved(old.path), resolve_link(self.moved(file), written)
        if now and now.path == path:
            return None
        address, tail = re.split(r"(?=[?#])|$", written, maxsplit=1)
        new = root_link(path) if written.startswith("/") else link_to(self.moved(file), path)
        return new + "/" * (address.endswith("/") and not new.endswith("/")) + tail.replace(" ", "%20")

    def _design_field(self, file: str, match: re.Match[str]) -> str:
        written = match["path"]
        found = resolve_link(file, written)
        new = self._target(file, written) if found and self.tree.has(found.path) else self.moved(written)
        return match[0].removesuffix(written) + (new or written)

    def _mention(self, file: str, match: re.Match[str]) -> str:
        """A path may start at the root, beside the file or at its hub. It becomes one from the root."""
        written, folder = match[0], posixpath.dirname(file)
        for start in ("", folder, component_of(file)) if "/" in written.rstrip("/") else ():
            old = posixpath.normpath(posixpath.join("/", start, written)).lstrip("/")
            if (path := self.moved(old)) != old and self.tree.has(old):
                # An import is read from the file's own folder, whatever the hub's conventions say.
                if match.string[match.start() - 1 : match.start()] == "@":
                    return posixpath.relpath(f"/{path}", f"/{posixpath.dirname(self.moved(file))}")
                return "/" * (written.startswith("/") or bool(start)) + path + "/" * written.endswith("/")
        return written
