"""Python's share of the image: the interpreter, Terret's dependencies and Terret, all with their bytecode."""

import contextlib
import importlib.metadata
import importlib.resources
import importlib.util
import marshal
import struct
import sys
import sysconfig
import warnings
from pathlib import Path

from terret.backends.own_python import interpreter
from terret.base.errors import TerretError
from terret.controller.cluster.image.archive import Content, Files, Link
from terret.controller.cluster.image.system import files_under, libraries

ENVIRONMENT = "/opt/terret"
_PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
INTERPRETER = f"/usr/local/bin/{_PYTHON}"
PYVENV_CFG = Content(b"home = /usr/local/bin\ninclude-system-site-packages = false\n")
_PACKAGES = f"{ENVIRONMENT}/lib/{_PYTHON}/site-packages"
_UNUSED = ("__pycache__", "site-packages", "dist-packages", "test", "idlelib", "tkinter", "turtledemo", "ensurepip")
_COMMAND = f"#!{ENVIRONMENT}/bin/python\nfrom terret.cli.main import main\n\nif __name__ == '__main__':\n    main()\n"
_CHECKED_BY_TIME = 0


def python_files() -> Files:
    """The interpreter in /usr/local, and a virtual environment that holds Terret's dependencies."""
    standard = Path(sysconfig.get_path("stdlib"))
    without = (*_UNUSED, *(folder.name for folder in standard.glob("config-*")))
    own = {
        f"/usr/local/{sys.platlibdir}/{_PYTHON}/{p.relative_to(standard)}": p for p in files_under(standard, without)
    }
    own = {name: path for name, path in own.items() if not path.name.startswith("_tkinter")}
    own[INTERPRETER] = interpreter()
    for distribution in _dependencies():
        own |= _installed_files(distribution)
    files = _with_bytecode(own) | libraries([interpreter(), *(p for p in own.values() if ".so" in p.suffixes)])
    for folder in ("/usr/local", ENVIRONMENT):
        files |= {f"{folder}/bin/{name}": Link(INTERPRETER) for name in ("python", "python3")}
    files[f"{ENVIRONMENT}/pyvenv.cfg"] = PYVENV_CFG
    return files


def terret_files() -> Files:
    package = Path(str(importlib.resources.files("terret")))
    own = {f"{_PACKAGES}/terret/{path.relative_to(package)}": path for path in files_under(package, ["__pycache__"])}
    installed = _installed_files(importlib.metadata.distribution("terret"))
    own |= {name: path for name, path in installed.items() if path.name in ("METADATA", "entry_points.txt")}
    return _with_bytecode(own) | {f"{ENVIRONMENT}/bin/terret": Content(_COMMAND.encode(), 0o755)}


def _dependencies() -> list[importlib.metadata.Distribution]:
    found: dict[tuple[str, str], importlib.metadata.Distribution] = {}
    waiting = [("terret", ""), ("terret", "kubernetes")]
    try:
        from packaging.requirements import Requirement

        while waiting:
            if (wanted := waiting.pop()) in found:
                continue
            found[wanted] = importlib.metadata.distribution(wanted[0])
            for need in map(Requirement, found[wanted].requires or ()):
                if need.marker is None or need.marker.evaluate({"extra": wanted[1]}):
                    waiting += [(need.name, extra) for extra in ("", *need.extras)]
    except ImportError as error:
        advice = "Install Terret with its extra: `uv tool install '.[kubernetes]'` in its clone."
        raise TerretError("missing-extra", f"The image needs {error.name}, which is not installed.", advice) from None
    return [distribution for (name, _), distribution in found.items() if name != "terret"]


def _installed_files(distribution: importlib.metadata.Distribution) -> dict[str, Path]:
    inside = (file for file in distribution.files or () if ".." not in file.parts and file.suffix != ".pyc")
    return {f"{_PACKAGES}/{file}": path for file in inside if (path := Path(file.locate())).is_file()}


def _with_bytecode(files: dict[str, Path]) -> Files:
    """A pod cannot write to its image, so without this every start would compile everything again."""
    compiled: Files = {**files}
    for name, source in files.items():
        if source.suffix == ".py" and (bytecode := _bytecode(name, source)):
            folder, _, file = name.rpartition("/")
            compiled[f"{folder}/__pycache__/{file[:-3]}.{sys.implementation.cache_tag}.pyc"] = bytecode
    return compiled


def _bytecode(name: str, source: Path) -> Path | Content | None:
    status, cached = source.stat(), Path(importlib.util.cache_from_source(source))
    header = importlib.util.MAGIC_NUMBER + struct.pack("<3I", _CHECKED_BY_TIME, int(status.st_mtime), status.st_size)
    with contextlib.suppress(OSError), open(cached, "rb") as file:
        if file.read(len(header)) == header:
            return cached
    with contextlib.suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        return Content(header + marshal.dumps(compile(source.read_bytes(), name, "exec", dont_inherit=True)))
    return None
