"""What each vendor's agent would cut from the rules, or miss."""

import posixpath
import re
from collections.abc import Iterator

from terret.base.errors import TerretError
from terret.base.text import encoding_of
from terret.hub.bridges import BRIDGE_FILES, bridge_kind
from terret.hub.checks.listing import Listing
from terret.hub.checks.pages import Fault, Page, fault
from terret.hub.checks.subjects import OVERRIDE_FILE
from terret.hub.layout import RULES_FILE, folders_down_to, in_hub_folder

CODEX_BYTES = 32 * 1024
HERMES_CHARACTERS = 20_000

_READERS = {"CLAUDE.md": "Claude Code", "GEMINI.md": "Gemini CLI"}


def check_vendors(listing: Listing, pages: dict[str, Page]) -> Iterator[Fault]:
    rules = {path: page for path, page in pages.items() if page.kind == "rules" and not in_hub_folder(path)}
    codex_limit = _codex_limit(listing)
    for path, page in rules.items():
        folder, name = posixpath.split(path)
        if encoding_of(page.data) != "utf-8-sig":
            yield fault("file-encoding", page.path, 1, "Vendors read rules as UTF-8. Save the file that way.")
        if name in BRIDGE_FILES:
            yield from _bridge(listing, path, page, rules.get(posixpath.join(folder, RULES_FILE)))
        elif name == RULES_FILE and page.text.strip().removeprefix("./") in BRIDGE_FILES:
            yield _text_link(path, page.text.strip(), "Check it out with `core.symlinks` on, or move the rules here.")
        elif page is _read_by_codex(rules, folder) and name in (RULES_FILE, OVERRIDE_FILE):
            yield from _cuts(rules, folder, page, codex_limit)


def _bridge(listing: Listing, path: str, page: Page, rules: Page | None) -> Iterator[Fault]:
    if page is rules or page.text.strip() == f"@{RULES_FILE}":
        return
    name, kind = posixpath.basename(path), bridge_kind(listing.tree.root / path)
    if kind == "text-link":
        yield _text_link(path, RULES_FILE, f"Commit a plain file that holds `@{RULES_FILE}` instead.")
    elif kind == "separate" and rules and not _are_joined(page, name, rules):
        message = f"{_READERS[name]} reads this and not the {RULES_FILE} beside it. Add the line `@{RULES_FILE}`."
        yield fault("vendor-bridge", path, 1, message)


def _are_joined(page: Page, name: str, rules: Page) -> bool:
    """One is a copy of the other, or tells the agent to read it."""
    return RULES_FILE in page.text or name in rules.text or rules.text.split() == page.text.split()


def _text_link(path: str, target: str, advice: str) -> Fault:
    message = f"This is a link to {target} that was checked out as text, so agents read only that name. {advice}"
    return fault("vendor-bridge", path, 1, message)


def _cuts(rules: dict[str, Page], folder: str, page: Page, limit: int) -> Iterator[Fault]:
    """Codex's cut is reported in the file where it falls, not again in each one below."""
    above = [other for place in folders_down_to(folder)[:-1] if (other := _read_by_codex(rules, place))]
    room = limit - sum(len(other.data) for other in above)
    if 0 <= room < len(page.data):
        line = page.data.count(b"\n", 0, room) + 1
        size = f"With the rules above it, this is {limit - room + len(page.data):,}" if above else ""
        message = f"{size or f'This is {len(page.data):,}'} bytes. Codex reads {limit:,}, and drops all from here on."
        yield fault("vendor-cut", page.path, line, message)
    elif len(page.text) > HERMES_CHARACTERS:
        message = (
            f"This is {len(page.text):,} characters. With a small context window, "
            f"Hermes cuts the middle out of a file over {HERMES_CHARACTERS:,}."
        )
        yield fault("vendor-cut", page.path, page.line_at(HERMES_CHARACTERS * 7 // 10), message)


def _read_by_codex(rules: dict[str, Page], folder: str) -> Page | None:
    return rules.get(posixpath.join(folder, OVERRIDE_FILE)) or rules.get(posixpath.join(folder, RULES_FILE))


def _codex_limit(listing: Listing) -> int:
    try:
        settings = listing.tree.read_text(".codex/config.toml")
    except TerretError:
        return CODEX_BYTES
    match = re.search(r"^project_doc_max_bytes\s*=\s*(\d(?:_?\d){0,15})", settings, re.MULTILINE)
    return int(match[1]) if match else CODEX_BYTES
