"""Reading a file of manifests into resources. Each fault is named by file, line and field."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from terret.base.errors import TerretError
from terret.base.yaml_text import parse_documents
from terret.control.schema import API_VERSION, KINDS, Field, FieldError, essentials, faults, schema_of
from terret.control.specs import normalise
from terret.control.store import Kind, Resource

_KINDS: dict[str, Kind] = {kind: kind for kind in KINDS} | {"SympoziumPolicy": "Policy"}
_KIND_ADVICE = {"Secret": "Remove it: a run takes its provider's key from the environment."}
_MAX_FAULTS_SHOWN = 10
_MAX_FAULTS_PLACED = 50


@dataclass(frozen=True)
class Origin:
    """Where a document was written."""

    file: str
    node: yaml.Node

    def line_of(self, field: Field) -> int:
        """That of the field, or of the nearest one above it that is written out."""
        node, line = self.node, self.node.start_mark.line
        for step in field:
            found = [(mark, child) for key, mark, child in _children(node) if key == step]
            if not found:
                break
            line, node = found[-1][0].start_mark.line, found[-1][1]
        return int(line) + 1

    def refusal(self, *errors: FieldError) -> TerretError:
        first, *rest = sorted(errors[:_MAX_FAULTS_PLACED], key=lambda error: self.line_of(error.field))
        lines = dict.fromkeys(f"{self.file}:{self.line_of(e.field)}: {fault_text(e)}" for e in (first, *rest))
        message = "\n".join(list(lines)[:_MAX_FAULTS_SHOWN])
        return TerretError("invalid-manifest", f"{message}\nNothing was applied.", first.next)


@dataclass(frozen=True)
class Manifest:
    resource: Resource
    origin: Origin


def read_manifests(text: str, file: str, folder: Path) -> list[Manifest]:
    """Relative paths in them are taken from `folder`. A Namespace is passed over, as nothing here needs one."""
    manifests: dict[tuple[Kind, str], Manifest] = {}
    for document, node in parse_documents(text, file):
        if document is None or (isinstance(document, dict) and document.get("kind") == "Namespace"):
            continue
        origin = Origin(file, node)
        resource = _resource(document, origin, folder)
        if earlier := manifests.get((resource.kind, resource.name)):
            problem = f"repeats the {resource.kind} of line {earlier.origin.line_of(('metadata', 'name'))}"
            raise origin.refusal(FieldError(("metadata", "name"), problem, "Rename or remove one of the two."))
        manifests[resource.kind, resource.name] = Manifest(resource, origin)
    if not manifests:
        raise TerretError("invalid-manifest", f"{file} holds no resource.", "See `terret resource apply -h`.")
    return list(manifests.values())


def as_manifest(resource: Resource) -> dict[str, Any]:
    """A stored resource in a form that can be applied again."""
    stored = {"uid": resource.uid, "generation": resource.generation, "creationTimestamp": resource.created_at}
    place = {"folder": str(resource.folder)} if resource.folder else {}
    metadata = {"name": resource.name} | resource.metadata | stored | place
    head = {"apiVersion": API_VERSION, "kind": resource.kind, "metadata": metadata}
    return head | {"spec": resource.spec, "status": resource.status}


def as_yaml(resource: Resource) -> str:
    return yaml.safe_dump(as_manifest(resource), sort_keys=False, allow_unicode=True).rstrip("\n")


def _resource(document: Any, origin: Origin, folder: Path) -> Resource:
    if not isinstance(document, dict):
        raise origin.refusal(FieldError((), "must be a mapping", "Give it apiVersion, kind, metadata and spec."))
    if not (kind := _KINDS.get(named := str(document.get("kind")))):
        problem = f"{named!r} is not supported" if "kind" in document else "is missing"
        advice = _KIND_ADVICE.get(named, f"Use one of: {', '.join(KINDS)}.")
        raise origin.refusal(FieldError(("kind",), problem, advice))
    if errors := [*_repeated_keys(origin.node, ()), *_beyond_json(document, ())] or list(faults(kind, document)):
        raise origin.refusal(*errors)
    if "workspace" in document["spec"]:
        advice = "Remove it: on this machine, the workspace is the repository in which you apply the manifest."
        raise origin.refusal(FieldError(("spec", "workspace"), "is only for a cluster", advice))
    try:
        return _normalised(kind, document, folder)
    except FieldError as error:
        raise origin.refusal(error) from None


def checked_resource(kind: Kind, document: dict[str, Any], folder: Path) -> Resource:
    """For a document that came from no file. Raises its first FieldError."""
    for error in (*_beyond_json(document, ()), *faults(kind, document)):
        raise error
    return _normalised(kind, document, folder)


def fault_text(error: FieldError) -> str:
    return f"{_dotted(error.field)} {error.problem}."


def _normalised(kind: Kind, document: dict[str, Any], folder: Path) -> Resource:
    metadata, spec = document["metadata"], essentials(document["spec"], schema_of(kind)["properties"]["spec"])
    try:
        spec = normalise(kind, metadata["name"], spec, folder)
    except FieldError as error:
        raise FieldError(("spec", *error.field), error.problem, error.next) from None
    kept = {key: metadata[key] for key in ("namespace", "labels", "annotations") if metadata.get(key)}
    return Resource(kind, metadata["name"], spec, metadata=kept)


def _children(node: yaml.Node) -> list[tuple[str | int, yaml.Node, yaml.Node]]:
    """Each key or index, the node at which it is written, and its value."""
    if isinstance(node, yaml.MappingNode):
        return [(str(key.value), key, value) for key, value in node.value]
    return [(n, item, item) for n, item in enumerate(node.value)] if isinstance(node, yaml.SequenceNode) else []


def _repeated_keys(node: yaml.Node, field: Field) -> Iterator[FieldError]:
    """YAML would let the last one win, which could undo a limit unnoticed."""
    seen = set()
    for key, _, child in _children(node):
        if key in seen:
            yield FieldError((*field, key), "is given twice", "Keep one. Put a line with --- between two resources.")
        seen.add(key)
        yield from _repeated_keys(child, (*field, key))


def _beyond_json(value: Any, field: Field) -> Iterator[FieldError]:
    if isinstance(value, dict):
        for key, child in value.items():
            if not isinstance(key, str):
                yield FieldError((*field, str(key)), "is a key that YAML does not read as text", "Put it in quotes.")
            yield from _beyond_json(child, (*field, str(key)))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from _beyond_json(child, (*field, index))
    elif isinstance(value, float) and not math.isfinite(value):
        yield FieldError(field, "must be a finite number", "Leave it out for no limit.")
    elif isinstance(value, str) and re.search("[\0\ud800-\udfff]", value):
        yield FieldError(field, "holds an escape that is not text", "Write the character itself, as UTF-8.")


def _dotted(field: Field) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in field)[1:] or "the document"
