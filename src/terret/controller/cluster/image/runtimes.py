"""A vendor's share of the image: its agent as it is installed and approved here, and the Node.js that runs it."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from terret.backends.kubernetes.settings import IMAGE_RUNTIMES
from terret.backends.own_python import interpreter
from terret.base.errors import RefusedError
from terret.controller.cluster.image.archive import Content, Files, Folder, Link
from terret.controller.cluster.image.python import INTERPRETER, PYVENV_CFG
from terret.controller.cluster.image.system import needed_libraries, system_place
from terret.runtimes.catalogue import BUILTIN, catalogue_entry
from terret.runtimes.installation import RECORD, Runtime, inspect_runtime
from terret.runtimes.packages import files_folder

_NODES = "/opt/node"
"""Apart from Python, since each may bring its own build of a library."""


def runtime_layers(names: Iterable[str]) -> list[Files]:
    """One for each Node.js that they were installed with, and one for each of them."""
    runtimes = [_ready(name) for name in sorted({*names} - {BUILTIN})]
    nodes = {node: f"{_NODES}/{n}" for n, node in enumerate(sorted({each.node for each in runtimes if each.node}))}
    return [*(_node_files(*pair) for pair in nodes.items()), *(_agent_files(each, nodes) for each in runtimes)]


def _ready(name: str) -> Runtime:
    if (runtime := inspect_runtime(catalogue_entry(name), thorough=True)).problem:
        message = f"{runtime.entry.title} {runtime.problem} on this machine."
        raise RefusedError("runtime-not-ready", message, f"Run `terret runtime add {name}` first.")
    return runtime


def _agent_files(runtime: Runtime, nodes: Mapping[Path, str]) -> Files:
    assert runtime.folder and runtime.entry.package
    folders = (runtime.folder, IMAGE_RUNTIMES / runtime.entry.name)
    source, place = (files_folder(runtime.entry.package, folder) for folder in folders)
    files, record = _tree(source, place), json.loads((runtime.folder / RECORD).read_text())
    programs = [path for path in files.values() if isinstance(path, Path) and _is_native(path)]
    if runtime.node:
        record["node"] = f"{nodes[runtime.node]}/bin/node"
    elif runtime.python == interpreter():
        files |= {path: Link(INTERPRETER) for path, entry in files.items() if entry == Link(str(runtime.python))}
        files[f"{place}/pyvenv.cfg"] = PYVENV_CFG
        record["python"] = INTERPRETER
    else:
        message = f"{runtime.entry.title} runs on another Python than Terret's, which is the image's."
        raise RefusedError("python-missing", message, "Build the Containerfile instead.")
    files |= {path: library for library in needed_libraries(programs) if (path := system_place(library))}
    return files | {f"{place.parent}/{RECORD}": Content(json.dumps(record | {"fingerprint": ""}).encode())}


def _tree(source: Path, place: Path) -> Files:
    files: Files = {}
    for parent, folders, names in os.walk(source):
        for path in (Path(parent, name) for name in (*folders, *names)):
            entry = Link(os.readlink(path)) if path.is_symlink() else Folder() if path.is_dir() else path
            files[f"{place}/{path.relative_to(source)}"] = entry
    return files


def _node_files(node: Path, place: str) -> Files:
    """Some builds keep libraries in the folder `lib` beside their own, and look for them there."""
    files: Files = {f"{place}/bin/node": node, "/usr/local/bin/node": Link(f"{place}/bin/node")}
    return files | {system_place(each) or f"{place}/lib/{each.name}": each for each in needed_libraries([node])}


def _is_native(path: Path) -> bool:
    if not (path.suffix == ".node" or ".so" in path.suffixes or os.access(path, os.X_OK)):
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"
