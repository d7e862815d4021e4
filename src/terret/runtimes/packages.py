"""Installing a package from its lock file, with npm or into a virtual environment. No package's own code runs."""

import json
import shutil
import subprocess
from pathlib import Path

from terret.backends.own_python import interpreter
from terret.base.errors import RefusedError
from terret.runtimes.entry import NodePackage, Package, PythonPackage

_DESCRIBE_PYTHON = "import sys; print('%d.%d' % sys.version_info[:2], sys._base_executable)"


def lock_file(name: str, package: Package) -> Path:
    return Path(__file__).with_name("locks") / f"{name}.{'json' if isinstance(package, NodePackage) else 'txt'}"


def files_folder(package: Package, folder: Path) -> Path:
    """What the digest covers and a run sees, of the folder that a package was installed in."""
    return folder / ("node_modules" if isinstance(package, NodePackage) else "venv")


def install_package(name: str, package: Package, folder: Path) -> Path:
    """Returns the Node.js or the Python that it was installed for."""
    if isinstance(package, NodePackage):
        node = find_node(package.min_node)
        _npm_install(name, package, folder)
        package.unpack(files_folder(package, folder))
        return node
    python = _find_python(package)
    _venv_install(name, package, folder, python)
    return python


def find_node(minimum: int) -> Path:
    """The real executable behind `node`, so that a version manager's shim cannot choose another one later."""
    advice = f"Install Node.js {minimum} or later, with npm, and put it first on PATH."
    if not shutil.which("node") or not shutil.which("npm"):
        raise RefusedError("node-missing", "Node.js and npm are not both on PATH.", advice)
    done = subprocess.run(
        ["node", "-p", "process.versions.node + ' ' + process.execPath"], capture_output=True, text=True
    )
    version, _, path = done.stdout.strip().partition(" ")
    major = version.partition(".")[0]
    if not major.isdecimal() or int(major) < minimum:
        raise RefusedError("node-missing", f"The Node.js on PATH is {version or 'broken'}.", advice)
    return Path(path).resolve()


def _find_python(package: PythonPackage) -> Path:
    """Terret's own if that will do."""
    names = [str(interpreter()), *(f"python{version}" for version in reversed(package.pythons)), "python3"]
    for program in filter(None, map(shutil.which, names)):
        done = subprocess.run([program, "-I", "-c", _DESCRIBE_PYTHON], capture_output=True, text=True)
        version, _, path = done.stdout.strip().partition(" ")
        if version in package.pythons:
            return Path(path).resolve()
    raise RefusedError(
        "python-missing",
        f"{package.name} needs Python {package.pythons[0]} to {package.pythons[-1]}.",
        f"Put one on PATH, for example with `uv python install {package.pythons[-1]}`.",
    )


def _npm_install(name: str, package: NodePackage, folder: Path) -> None:
    lock = lock_file(name, package).read_text()
    manifest = {"name": name, "private": True, "dependencies": json.loads(lock)["packages"][""]["dependencies"]}
    (folder / "package.json").write_text(json.dumps(manifest))
    (folder / "package-lock.json").write_text(lock)
    command = ["npm", "ci", "--ignore-scripts", "--include=optional", "--no-audit", "--no-fund", "--loglevel=error"]
    _run(command, package, folder, "Check the network and npm's registry.")


def _venv_install(name: str, package: PythonPackage, folder: Path, python: Path) -> None:
    venv, uv = files_folder(package, folder), shutil.which("uv")
    own = str(venv / "bin/python")
    _run([str(python), "-I", "-m", "venv", *["--without-pip"] * bool(uv), str(venv)], package, folder, "Install uv.")
    if uv:
        # A file that is linked from the cache would change with it.
        installer = [uv, "pip", "install", "--python", own, "--link-mode=copy"]
    else:
        installer = [own, "-I", "-m", "pip", "install", "--no-compile", "--disable-pip-version-check"]
    pinned = ["--quiet", "--require-hashes", "--no-deps", "--only-binary=:all:", "-r", str(lock_file(name, package))]
    _run([*installer, *pinned], package, folder, "Check the network and the Python package index.")
    # Runs cannot write bytecode, and the digest covers it. Packages ship templates that do not compile.
    compiler = [str(python), "-I", "-m", "compileall", "-qq", "-j0", "--invalidation-mode=unchecked-hash", "lib"]
    subprocess.run(compiler, cwd=venv, stdin=subprocess.DEVNULL, capture_output=True)


def _run(command: list[str], package: Package, folder: Path, advice: str) -> None:
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        detail = (done.stderr or done.stdout).decode(errors="replace").strip()[:1000]
        raise RefusedError("install-failed", f"{package.name} could not be installed:\n{detail}", advice)
