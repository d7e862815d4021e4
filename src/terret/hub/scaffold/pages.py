"""The text of a hub's three pages and of a spoke. A page says only what the repository shows, within its budget."""

import posixpath
from collections.abc import Callable, Iterator

from terret.base.wording import some
from terret.hub.layout import DEPENDENCIES_FILE, RULES_FILE, STRUCTURE_FILE, Hub, Layout, folders_down_to, is_within
from terret.hub.prose import link, plain
from terret.hub.scaffold.commands import commands_in
from terret.hub.scaffold.packages import Package, package_folders, packages_in
from terret.hub.scaffold.structure import (
    describe,
    docs_of,
    folders_by_importance,
    language_in,
    largest_modules,
    other_rules_in,
    readme_in,
)
from terret.hub.scaffold.survey import Survey, table

# Well under the budgets, so that the first line a person adds does not break one.
_STRUCTURE_BYTES = 2400
_DEPENDENCIES_BYTES = 1600
_ADD = {"npm": "npm install", "go": "go get"}
_BOUNDARY_FILES = (
    "DEPS",
    ".importlinter",
    "tach.toml",
    ".dependency-cruiser.js",
    ".dependency-cruiser.cjs",
    "deny.toml",
)


def rules_page(survey: Survey, layout: Layout, hub: Hub, title: str, base: str | None) -> str:
    parts = [f"# {plain(title)}", plain(describe(survey, hub.folder)), hub_line(hub, base)]
    if others := other_rules_in(survey, hub.folder):
        parts.append(f"Also follow {', '.join(_path_link(hub.rules, path, hub.folder) for path in others)}.")
    if commands := _commands(survey, layout, hub):
        parts += ["## Commands", *commands]
    if docs := docs_of(survey, hub.folder):
        parts += ["## Docs", _bullets([link(hub.rules, label, path) for label, path in docs])]
    return _page(parts)


def hub_line(hub: Hub, base: str | None) -> str:
    """What leads from a hub's AGENTS.md to the rest of it."""
    maps = (
        f"{link(hub.rules, 'code structure', hub.file(STRUCTURE_FILE))} and "
        f"{link(hub.rules, 'dependencies', hub.file(DEPENDENCIES_FILE))}"
    )
    follow = f"Follow the {link(hub.rules, 'shared guidelines', base)}. " if base else ""
    return f"{follow}For where things are, see {maps}."


def spoke_page(survey: Survey, folder: str, hub: Hub, hub_title: str) -> str:
    file = posixpath.join(folder, RULES_FILE)
    parts = [f"# {plain(folder)}", spoke_line(folder, hub, hub_title)]
    readme = f"See the {link(file, 'README', path)}." if (path := readme_in(survey, folder)) else ""
    parts.append(f"{plain(describe(survey, folder))} {readme}".strip())
    if others := other_rules_in(survey, folder):
        parts.append(f"Also follow {', '.join(_path_link(file, path, folder) for path in others)}.")
    if commands := commands_in(survey, folder):
        parts += ["## Commands", "Run these in this folder.", _command_list(commands)]
    return _page(parts)


def spoke_line(folder: str, hub: Hub, hub_title: str) -> str:
    target = link(posixpath.join(folder, RULES_FILE), f"the {hub_title} hub", hub.rules)
    return f"This folder belongs to {target}. Follow its rules too."


def structure_page(survey: Survey, hub: Hub) -> str:
    file = hub.file(STRUCTURE_FILE)
    programs = [
        f"{plain(name)}: {_path_link(file, source, hub.folder)}"
        for package in packages_in(survey, hub.folder)
        for name, source in package.programs.items()
    ]
    ending = ["## Entry points", _bullets(programs[:5])] if programs else []
    folders = folders_by_importance(survey, hub.folder)
    if not folders:
        names = [path for path in survey.files_in(hub.folder) if not posixpath.basename(path).startswith(".")]
        files = [_path_link(file, path, hub.folder) for path in names[:60] if survey.tree.is_file(path)]
        opening = "There are no subfolders." if files else "There is no code yet."
        return _fit(files, _STRUCTURE_BYTES, lambda kept: _page(["# Code structure", opening, _bullets(kept), *ending]))
    lines = {folder: _folder_line(survey, hub, folder) for folder in folders[:60]}

    own = ", ".join(_path_link(file, path, hub.folder) for path in largest_modules(survey, hub.folder, hub.folder))
    top = own and f"The top folder holds code too. Its largest files are {own}."

    def render(kept: list[str]) -> str:
        ordered = sorted(kept, key=lambda folder: folder.split("/"))
        rows = [f"{'  ' * any(is_within(posixpath.dirname(f), top) for top in kept)}- {lines[f]}" for f in ordered]
        return _page(["# Code structure", top, "The main folders:", "\n".join(rows), *ending])

    return _fit(list(lines), _STRUCTURE_BYTES, render)


def dependencies_page(survey: Survey, hub: Hub) -> str:
    file = hub.file(DEPENDENCIES_FILE)
    nearest = (found for place in reversed(folders_down_to(hub.folder)) if (found := packages_in(survey, place)))
    packages = next(nearest, [])
    lines = [_package_line(survey, file, package, hub.folder) for package in packages]
    enforced = [path for name in _BOUNDARY_FILES if (path := survey.find(hub.folder, name))]
    if table(survey.data(manifest := survey.find(hub.folder, "pyproject.toml")), "tool", "importlinter") and manifest:
        enforced.append(manifest)
    lines += [f"What may depend on what is set in {_path_link(file, path, hub.folder)}." for path in enforced]
    relations = list(_relations(survey, hub))

    def render(kept: list[str]) -> str:
        rest = "The packages' manifests have the rest." * (len(kept) < len(relations))
        inside = ["## Within the repository", _bullets(kept), rest] if kept else []
        return _page(["# Dependencies", _bullets(lines) or ("" if kept else "None are recorded yet."), *inside])

    return _fit(relations[:40], _DEPENDENCIES_BYTES, render)


def _commands(survey: Survey, layout: Layout, hub: Hub) -> list[str]:
    """A component with no tests of its own to run gets the nearest ones, unless a hub above already gives them."""
    own = commands_in(survey, hub.folder)
    parts = ["Run these in this folder." * bool(hub.folder), _command_list(own)] if own else []
    if "Test" in own:
        return parts
    for place in reversed(folders_down_to(hub.folder)[:-1]):
        if Hub(place) in layout.hubs:
            break
        if "Test" in (outer := commands_in(survey, place)):
            where = _path_link(hub.rules, place, "") if place else "the repository's root"
            return [*parts, f"Run these in {where}.", _command_list({p: c for p, c in outer.items() if p not in own})]
    return parts


def _command_list(commands: dict[str, list[str]]) -> str:
    return _bullets([f"{purpose}: {', '.join(f'`{c}`' for c in found)}" for purpose, found in commands.items()])


def _folder_line(survey: Survey, hub: Hub, folder: str) -> str:
    name = link(hub.file(STRUCTURE_FILE), f"{posixpath.relpath(folder, hub.folder or '.')}/", folder)
    about, language = plain(describe(survey, folder)), language_in(survey, folder)
    if not about and language and language != language_in(survey, hub.folder):
        about = f"{language}."
    if len(about) < 20 and (modules := largest_modules(survey, folder, hub.folder)):
        files = ", ".join(_path_link(hub.file(STRUCTURE_FILE), path, folder) for path in modules)
        about = f"{about} The largest files are {files}.".strip()
    return f"{name}: {about}" if about else name


def _package_line(survey: Survey, file: str, package: Package, folder: str) -> str:
    version = f" `{version}`" if (version := " ".join(package.version.replace("`", "").split())[:60]) else ""
    line = f"{package.language}{version}: declared in {_path_link(file, package.manifest, folder)}"
    if package.lock:
        line += f", locked in {_path_link(file, package.lock, folder)}"
    if package.manager == "pip":
        return f"{line}."
    name = posixpath.basename(package.manifest)
    is_workspace = any(
        is_within(other, package.folder) and other != package.folder and survey.find(other, name)
        for other in package_folders(survey)
    )
    where = ", in the package that needs it" * is_workspace
    return f"{line}. Add a dependency with `{_ADD.get(package.manager, f'{package.manager} add')} NAME`{where}."


def _relations(survey: Survey, hub: Hub) -> Iterator[str]:
    """Which of the repository's packages use which, as no single manifest shows it. The most used come first."""
    file = hub.file(DEPENDENCIES_FILE)
    packages = [package for folder in package_folders(survey) for package in packages_in(survey, folder)]
    users = {
        used.manifest: [
            p for p in packages if p.language == used.language and used.name in p.requires and p is not used
        ]
        for used in packages
    }
    for used in sorted(packages, key=lambda p: (p.folder != hub.folder, -len(users[p.manifest]))):
        concerned = [p for p in users[used.manifest] if any(is_within(q.folder, hub.folder) for q in (p, used))]
        if concerned:
            names = some([plain(p.name or p.folder) for p in concerned], 5)
            yield f"{link(file, used.name, used.manifest)} is used by {names}."


def _path_link(file: str, path: str, folder: str) -> str:
    return link(file, posixpath.relpath(path, folder or ".") if is_within(path, folder) else f"/{path}", path)


def _fit(items: list[str], limit: int, render: Callable[[list[str]], str]) -> str:
    """The page with as many of the first items as fit."""
    pages = (render(items[:count]) for count in range(len(items), 0, -1))
    return next((page for page in pages if len(page.encode()) <= limit), render([]))


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _page(parts: list[str]) -> str:
    return "\n\n".join(part for part in parts if part) + "\n"
