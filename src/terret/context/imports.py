"""Resolving imports to the repository's files. It goes by paths, and reads no build configuration."""

import posixpath
from collections.abc import Iterable, Iterator

from terret.context.roles import GRAMMARS, extension

_FAMILIES = {"javascript": "script", "typescript": "script", "tsx": "script", "cpp": "c"}
_FOLDER_MODULES = {"python": ("__init__",), "script": ("index",), "rust": ("mod", "lib", "main")}


def family_of(path: str) -> str:
    """Files of one family can import each other. Empty for a file that has no grammar."""
    grammar = GRAMMARS.get(extension(path), "")
    return _FAMILIES.get(grammar, grammar)


class Resolver:
    """`go_modules` maps each Go module's name to its folder."""

    def __init__(self, paths: Iterable[str], go_modules: dict[str, str]) -> None:
        self._go_modules = sorted(go_modules.items(), reverse=True)
        self._exact: dict[tuple[str, str], list[str]] = {}
        self._endings: dict[tuple[str, str], list[str]] = {}
        for path in paths:
            family = family_of(path)
            for module in _module_names(path, family) if family else ():
                self._exact.setdefault((family, module), []).append(path)
                steps = module.split("/")
                for start in range(len(steps)):
                    self._endings.setdefault((family, "/".join(steps[start:])), []).append(path)

    def resolve(self, importer: str, name: str) -> list[str]:
        """The files that `name` means in `importer`: several for a Go or Java package, none for another project's."""
        family, folder = family_of(importer), posixpath.dirname(importer)
        if family == "python":
            found = self._python(importer, name)
        elif family == "script":
            found = self._script(importer, name)
        elif family == "rust":
            found = self._rust(importer, name)
        elif family == "java":
            steps = name.split(".")
            found = self._endings.get((family, "/".join(steps)), []) if steps[-1] == "*" else []
            found = found or self._first(family, importer, _shortened(steps, 2))
        elif family == "go":
            places = (f"{at}/{name[len(module) :]}" for module, at in self._go_modules if _within(name, module))
            found = self._at(family, f"{next(places, '..')}/*")
        else:
            found = self._at(family, f"{folder}/{name}") or self._first(family, importer, [name])
        return [path for path in found if path != importer]

    def siblings(self, path: str) -> list[str]:
        """The files of its own Go or Java package, which it can use without an import."""
        folder = posixpath.dirname(path)
        folders = dict.fromkeys([folder, f"/{folder}/".replace("/src/test/", "/src/main/")])
        return [other for at in folders for other in self._at(family_of(path), f"{at}/*") if other != path]

    def _at(self, family: str, module: str) -> list[str]:
        module = posixpath.normpath(module.lstrip("/"))
        return self._exact.get((family, "" if module == "." else module), [])

    def _first(self, family: str, importer: str, endings: Iterable[str]) -> list[str]:
        """The file nearest to `importer` that has the first of these endings."""
        for ending in endings:
            if found := self._endings.get((family, ending)):
                return [_nearest(found, importer)]
        return []

    def _python(self, importer: str, name: str) -> list[str]:
        steps = name.lstrip(".").split(".")
        if dots := len(name) - len(name.lstrip(".")):
            base = posixpath.dirname(importer) + "/.." * (dots - 1)
            return next((at for tail in _shortened(steps, 0) if (at := self._at("python", f"{base}/{tail}"))), [])[:1]
        for ending in _shortened(steps, max(1, len(steps) - 1)):
            # `import json` does not mean `app/json.py`, where app is a package.
            found = [path for path in self._endings.get(("python", ending), []) if self._is_top(path, ending)]
            if found:
                return [_nearest(found, importer)]
        return []

    def _is_top(self, path: str, ending: str) -> bool:
        above = f"/{path}".rpartition(f"/{ending}")[0]
        return above in ("", "/src") or not self._at("python", f"{above}/__init__")

    def _script(self, importer: str, name: str) -> list[str]:
        # TypeScript imports `a.ts` as `a.js`.
        module = name.rpartition(".")[0] if extension(name) in GRAMMARS else name
        if name.startswith("."):
            return self._at("script", f"{posixpath.dirname(importer)}/{module}")[:1]
        if name.startswith(("@/", "~/", "#")):
            return self._first("script", importer, [module[1:].lstrip("/")])
        package, _, rest = (module.partition("/")[2] if name.startswith("@") else module).partition("/")
        endings = [f"{package}/src/{rest}", f"{package}/{rest}"] if rest else [f"{package}/src"]
        return self._first("script", importer, endings)

    def _rust(self, importer: str, name: str) -> list[str]:
        head, *steps = name.split("::")
        own = list(_module_names(importer, "rust"))[-1]
        if head == "crate":
            bases = [importer[:at] for at in range(len(importer), -1, -1) if importer[at : at + 1] == "/" or not at]
            base = next((b for b in bases if self._at("rust", f"{b}/lib") or self._at("rust", f"{b}/main")), "")
        elif head in ("self", "super"):
            base = own + "/.." * [head, *steps].count("super")
        elif self._at("rust", f"{own}/{head}"):
            base = f"{own}/{head}"
        elif crate := self._first("rust", importer, [f"{head}/src", f"{head.replace('_', '-')}/src"]):
            base = posixpath.dirname(crate[0])
        else:
            return []
        tails = _shortened([step for step in steps if step not in ("self", "super", "*")], 0)
        return next((at for tail in tails if (at := self._at("rust", f"{base}/{tail}"))), [])[:1]


def _module_names(path: str, family: str) -> Iterator[str]:
    if family == "c":
        yield path
        return
    module = path.rpartition(".")[0].removesuffix(".d")
    folder, name = posixpath.split(module)
    yield module
    if name in _FOLDER_MODULES.get(family, ()):
        yield folder
    if family in ("go", "java") and not name.endswith("_test"):
        yield posixpath.join(folder, "*")


def _nearest(paths: list[str], importer: str) -> str:
    return max(paths, key=lambda path: (len(posixpath.commonprefix([path, importer])), -len(path)))


def _shortened(steps: list[str], fewest: int) -> list[str]:
    return ["/".join(steps[:count]) for count in range(len(steps), fewest - 1, -1)]


def _within(name: str, module: str) -> bool:
    return name == module or name.startswith(f"{module}/")
