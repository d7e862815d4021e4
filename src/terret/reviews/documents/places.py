"""Where a new document belongs: its hub, its name, its personas, and the design that a plan follows."""

import contextlib
import datetime
import itertools
import posixpath
import re
from pathlib import Path

from terret.base.errors import RefusedError, TerretError
from terret.base.files import crosses_link
from terret.base.git import find_repository
from terret.context.words import count_terms
from terret.hub.discovery import Discovery, discover
from terret.hub.documents import FOLDERS, Kind, document_kind, file_name, status_of
from terret.hub.layout import PERSONAS_FOLDER, Hub, find_hubs, is_within
from terret.hub.tree import Tree, list_files
from terret.reviews.documents.drafts import Draft, add_draft
from terret.skills.front_matter import read_front_matter

APPROVED = ("approved", "accepted", "in-progress", "implemented", "done")
_COMMON_WORDS = set(count_terms("a an and the of for to in on with add make new design plan implement"))
_MAX_NAMED = 10


def start_draft(kind: Kind, topic: str, folder: Path, design: str | None = None, *, alone: bool = False) -> Draft:
    """Stores a draft with no text yet. A plan follows `design`, or else the one that fits, unless it is `alone`."""
    if not topic.strip():
        raise TerretError("bad-topic", "The topic is empty.", f'Name it: terret doc {kind} "Rate limits for the API".')
    if any("\ud800" <= character <= "\udfff" for character in topic):
        raise TerretError("bad-encoding", "The topic is not UTF-8 text.", "Convert it, for example with `iconv`.")
    if design and alone:
        raise TerretError("usage", "--design and --no-design exclude each other.", "Pass one of them.")
    tree = Tree(find_repository(folder).root)
    here = folder.resolve().relative_to(tree.root).as_posix()
    hub, _ = hub_at(tree.root, here)
    draft = Draft(
        kind=kind, topic=topic, repository=str(tree.root), folder=here, path=free_path(tree, hub, kind, topic)
    )
    if kind == "plan" and not alone:
        draft.design = _named_design(tree, hub, here, design) if design else _fitting_design(tree, hub, topic)
    add_draft(draft)
    return draft


def hub_at(root: Path, folder: str) -> tuple[Hub, Discovery]:
    found = discover(root, Path(folder))
    if found.hub:
        return found.hub, found
    if hubs := [hub.folder for hub in find_hubs(list_files(root)).hubs]:
        raise TerretError("no-hub", "No hub covers this folder.", f"Go to one of: {', '.join(hubs[:_MAX_NAMED])}.")
    raise TerretError("no-hub", "This repository has no hub to keep documents in.", "Make one with `terret init`.")


def free_path(tree: Tree, hub: Hub, kind: Kind, topic: str) -> str:
    """Today's name for it, with a number if that is taken."""
    folder = hub.file(FOLDERS[kind])
    if crosses_link(tree.root, folder) or (tree.has(folder) and not tree.is_folder(folder)):
        raise RefusedError("in-the-way", f"{folder} is a file, or lies behind a link.", "Make it a real folder.")
    start = file_name(kind, topic, datetime.date.today()).removesuffix(f"-{kind}.md")
    paths = (f"{folder}/{start}{f'-{number}' * (number > 1)}-{kind}.md" for number in itertools.count(1))
    return next(path for path in paths if not tree.has(path))


def project_persona(hub: Hub, found: Discovery) -> str | None:
    """One of the hub's own that can lead and write. `init` and Chromium both end its name with "agent"."""
    own = [persona for persona in found.personas if is_within(persona.path, hub.file(PERSONAS_FOLDER))]
    names = [p.name for p in own if p.main_agent and not p.read_only and "review" not in p.name.lower()]
    return min(names, key=lambda name: (not name.endswith("agent"), name), default=None)


def reviewer_persona(kind: Kind, found: Discovery) -> str | None:
    """The nearest reviewer of that kind. That of designs reviews plans too."""
    names = [persona.name for persona in found.personas if "review" in persona.name.lower()]
    return next((name for word in (kind, "design") for name in names if word in re.split(r"[\W_]", name.lower())), None)


def _designs(tree: Tree, hub: Hub) -> list[str]:
    folder = hub.file(FOLDERS["design"])
    paths = [f"{folder}/{name}" for name in tree.names(folder)] if tree.is_folder(folder) else []
    return [path for path in paths if document_kind(path) and tree.is_file(path)]


def _named_design(tree: Tree, hub: Hub, here: str, name: str) -> str:
    places = [tree.locate(posixpath.join(base, name)) for base in (here, "")]
    files = [place.relative_to(tree.root).as_posix() for place in places if place and place.is_file()]
    found = files[:1] or [path for path in _designs(tree, hub) if name.lower() in posixpath.basename(path).lower()]
    if len(found) != 1:
        raise _no_choice(f"{len(found) or 'No'} designs match {name!r}.", found or _designs(tree, hub))
    return _approved(tree, found[0])


def _approved(tree: Tree, path: str) -> str:
    if (status := status_of(tree.read_text(path))) not in APPROVED:
        advice = 'Once it is, set `status: "approved"`. Or name another with --design, or pass --no-design.'
        raise TerretError("design-unapproved", f"{path} is not approved: its status is {status or 'missing'}.", advice)
    return path


def _fitting_design(tree: Tree, hub: Hub, topic: str) -> str:
    """The one whose name and title share the most words with the topic, or else the only approved one."""
    wanted, shared, approved = set(count_terms(topic)) - _COMMON_WORDS, {}, []
    for path in _designs(tree, hub):
        with contextlib.suppress(TerretError):
            text = tree.read_text(path)
            title = read_front_matter(text.encode(), path).text("title")
            shared[path] = len(wanted.intersection(count_terms(f"{posixpath.basename(path)[11:-3]} {title}")))
            approved += [path] * (status_of(text) in APPROVED)
    if not approved:
        raise TerretError(
            "no-design",
            f"A plan follows an approved design, and {hub.file(FOLDERS['design'])} has none.",
            "Write one with `terret doc design TOPIC`, name one with --design FILE, or go without: --no-design.",
        )
    best = [path for path, count in shared.items() if count == max(shared.values())]
    fitting = [path for path in best if path in approved]
    if len(fitting) > 1:
        raise _no_choice(f"{len(fitting)} approved designs fit the topic equally.", fitting)
    return _approved(tree, (fitting or best)[-1])


def _no_choice(message: str, paths: list[str]) -> TerretError:
    names = ", ".join(posixpath.basename(path) for path in reversed(paths[-_MAX_NAMED:]))
    return TerretError(
        "no-design", message, f"Pass --design {f'with one of: {names}' if names else 'FILE'}; or --no-design."
    )
