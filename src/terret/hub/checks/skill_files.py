"""The front matter of skills and personas, and skills that no agent would load."""

import json
import posixpath
import re
from collections.abc import Iterator

from terret.base.errors import TerretError
from terret.hub.checks.listing import Listing
from terret.hub.checks.pages import Edit, Fault, Page, fault
from terret.hub.checks.subjects import VENDOR_SKILLS
from terret.hub.layout import in_hub_folder
from terret.hub.personas import Persona
from terret.skills.folder import SKILL_ENTRY_FILE, read_skill_folder
from terret.skills.front_matter import FrontMatter, Problem

MAX_NAME = 64
MAX_DESCRIPTION = 1024

_NAME = re.compile(r"[^\W_]+(?:-[^\W_]+)*")
_PERSONA_CODES = ("no-front-matter", "missing-", "bad-name", "bad-field", "empty-prompt", "selects-runtime")


def check_skill(page: Page, matter: FrontMatter) -> Iterator[Fault]:
    yield from (_front_matter_fault(page, problem) for problem in matter.problems)
    if any(problem.severity == "error" for problem in matter.problems):
        return
    if matter.body_line == 1:
        message = "A skill starts with front matter: `name` and `description` between `---` lines."
        yield fault("front-matter", page.path, 1, message, certain=_needs_a_name(page))
        return
    yield from _name(page, matter)
    description, line = matter.text("description"), matter.field_lines.get("description", 1)
    if isinstance(matter.fields.get("description"), list | dict):
        yield fault(
            "skill-description", page.path, line, "YAML does not read the description as text. Put it in quotes."
        )
    elif not description:
        yield fault("skill-description", page.path, line, "The skill has no `description`, so no agent picks it.")
    elif len(description) > MAX_DESCRIPTION:
        message = f"The description has {len(description):,} characters. The limit is {MAX_DESCRIPTION:,}."
        yield fault("skill-description", page.path, line, message)


def check_persona(page: Page, persona: Persona) -> Iterator[Fault]:
    for problem in persona.problems:
        if problem.code.startswith(_PERSONA_CODES):
            yield fault("persona", page.path, problem.line, problem.message, certain=problem.severity == "error")
        else:
            yield _front_matter_fault(page, problem)


def check_skill_folders(listing: Listing, paths: list[str], listed: set[str]) -> Iterator[Fault]:
    """`paths` are the Markdown files, and `listed` the folders that a run would deliver."""
    for path in paths:
        folder, _, name = path.rpartition("/")
        is_misnamed = name != SKILL_ENTRY_FILE and name.lower() in ("skill.md", "skills.md")
        if is_misnamed and (VENDOR_SKILLS.search(folder) or (in_hub_folder(path) and "/skills/" in folder)):
            is_top = posixpath.basename(posixpath.dirname(folder)) == "skills"
            if is_top and listing.exists(path) and not listing.exists(f"{folder}/{SKILL_ENTRY_FILE}"):
                yield fault("skill-folder", path, 1, f"No agent loads this skill. Name the file {SKILL_ENTRY_FILE}.")
    for folder in sorted(listed):
        try:
            if listing.tree.names(folder) != [SKILL_ENTRY_FILE]:
                read_skill_folder(listing.tree.root / folder)
        except TerretError as error:
            message = f"{error.message} {error.next}".replace(f"{listing.tree.root}/", "")
            yield fault("skill-folder", f"{folder}/{SKILL_ENTRY_FILE}", 1, message)


def _name(page: Page, matter: FrontMatter) -> Iterator[Fault]:
    name, line = matter.text("name"), matter.field_lines.get("name", 1)
    folder = posixpath.basename(page.skill_folder or "")
    if not name:
        message = f"The skill has no `name`. Add `name: {folder or 'NAME'}`."
        yield fault("skill-name", page.path, line, message, certain=_needs_a_name(page))
    elif len(name) > MAX_NAME or re.search(r"[/\\]|^\.+$", name):
        message = f"`{name[:100]}` cannot be a name: it is a path, or is longer than {MAX_NAME} characters."
        yield fault("skill-name", page.path, line, message)
    elif folder and name != folder:
        # An installer names the folder after the skill, so a published one still works.
        message = f"The skill is named `{name}`, but its folder is {folder}. They must be the same."
        yield fault("skill-name", page.path, line, message, certain=page.loaded and _needs_a_name(page))
    elif not _NAME.fullmatch(name) or name != name.lower():
        message = f"Some agents refuse `{name}`. Use lower-case letters and digits, joined by single hyphens."
        yield fault("skill-name", page.path, line, message, certain=False)


def _needs_a_name(page: Page) -> bool:
    """Claude Code falls back on the folder's name, and so may a program that keeps skills in a place of its own."""
    return "/.claude/skills/" not in f"/{page.path}" and (page.loaded or "/skills/" in f"/{page.path}")


def _front_matter_fault(page: Page, problem: Problem) -> Fault:
    certain = problem.severity == "error"
    return fault("front-matter", page.path, problem.line, problem.message, certain=certain, edit=_edit(page, problem))


def _edit(page: Page, problem: Problem) -> Edit | None:
    text = page.line(problem.line)
    start = page.line_starts[min(problem.line, len(page.line_starts)) - 1]
    if problem.code == "trailing-space":
        return Edit(start + len(text.rstrip()), start + len(text), "")
    if problem.code == "late-start":
        return Edit(0, len(page.text) - len(page.text.lstrip()), "")
    # A value that goes on below, or opens a quote or a list, could have been meant in more than one way.
    value = re.fullmatch(r"description:[ \t]+([^\s\"'\[{|>].*?)\s*", text)
    is_whole = re.match(r"[\w.-]+:|---", page.line(problem.line + 1))
    if problem.code == "unquoted-value" and value and is_whole:
        return Edit(start + value.start(1), start + len(text), json.dumps(value[1], ensure_ascii=False))
    return None
