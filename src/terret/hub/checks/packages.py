"""What a package.json lets a package manager run."""

import posixpath
import re
from dataclasses import dataclass

from terret.base.errors import TerretError
from terret.base.json_text import parse_json
from terret.base.text import decode_text
from terret.hub.checks.listing import Listing

MANAGERS = ("npm", "pnpm", "yarn", "bun")
_BUILT_IN = """
    access add approve-builds audit bin bugs cache cat-file cat-index catalog ci completion config create dedupe deploy
    deprecate dist-tag dlx docs doctor env exec explain fetch find-hash get help i ignored-builds import info init
    install install-test it la licenses link list ll ln login logout ls m multi node outdated owner pack patch
    patch-commit patch-remove ping pkg prefix prune publish rb rebuild recursive remove repo restart rm root search
    self-update server set setup start store t team test token tst un uninstall unlink unpublish up update upgrade
    version view whoami why
"""
_YARN_ONLY = """
    autoclean check constraints generate-lock-entry global npm plugin policies sdks stage tag unplug
    upgrade-interactive versions workspaces
"""
_PROGRAMS = {
    "typescript": "tsc tsserver",
    "@angular/cli": "ng",
    "npm-run-all": "run-p run-s",
    "@sveltejs/kit": "svelte-kit",
}
_DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")


@dataclass(frozen=True)
class Package:
    folder: str
    name: str
    scripts: frozenset[str] | None
    """None if the file cannot be read, so it may have any."""
    programs: frozenset[str]
    """Likely names of its dependencies' programs, which pnpm, Yarn and Bun run as they do scripts."""

    def runs(self, name: str, *, or_program: bool) -> bool:
        return name in (self.scripts or ()) or (or_program and name in self.programs)


def is_built_in(manager: str, name: str) -> bool:
    return name in _BUILT_IN.split() or (manager == "yarn" and name in _YARN_ONLY.split())


def read_package(listing: Listing, path: str) -> Package:
    folder = posixpath.dirname(path)
    try:
        document = parse_json(decode_text(listing.read_bytes(path), path), path)
    except TerretError:
        document = None
    if not isinstance(document, dict):
        return Package(folder, "", None, frozenset())

    def table(key: str) -> dict[str, object]:
        return value if isinstance(value := document.get(key), dict) else {}

    programs = set(table("bin"))
    for dependency in (name for key in _DEPENDENCIES for name in table(key)):
        parts = dependency.lstrip("@").split("/")
        programs |= {*parts, *_PROGRAMS.get(dependency, "").split()}
        programs |= {re.sub(r"(?:-cli|js|s)$", "", part) for part in parts}
    for script in table("scripts").values():
        programs |= set(re.findall(r"(?:^|[&|;] *)([\w-]+)", str(script)))
    return Package(folder, str(document.get("name", "")), frozenset(table("scripts")), frozenset(programs))
