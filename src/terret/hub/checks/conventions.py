"""What holds only in hubs: a front door, spokes that route back, and size budgets."""

import posixpath
from collections.abc import Iterator

from terret.hub.checks.listing import Listing
from terret.hub.checks.pages import Fault, Page, fault
from terret.hub.layout import (
    DEPENDENCIES_FILE,
    RULES_FILE,
    STRUCTURE_FILE,
    Hub,
    Layout,
    folders_down_to,
    hub_of_spoke,
    in_hub_folder,
)
from terret.hub.links import link_to
from terret.skills.front_matter import read_front_matter

BUDGETS = {RULES_FILE: 3 * 1024, STRUCTURE_FILE: 3 * 1024, DEPENDENCIES_FILE: 2 * 1024}
BASE_RULES_BUDGET = 2 * 1024
EAGER_BUDGET = 10 * 1024


def check_hubs(listing: Listing, layout: Layout, pages: dict[str, Page]) -> Iterator[Fault]:
    for hub in layout.hubs:
        if not listing.tree.has(hub.rules) and not listing.is_sparse(hub.rules):
            own = next((path for path in pages if path.startswith(f"{hub.agents}/")), hub.rules)
            yield fault("hub-without-rules", own, 1, f"This hub has no {hub.rules}, so no agent finds it.")
    budgeted = {path: page for path, page in pages.items() if page.in_hub and page.kind in ("rules", "map")}
    over = set()
    for path, page in budgeted.items():
        if (budget := _budget(path)) and _size(page) > budget:
            over.add(path)
            message = (
                f"This is {_size(page):,} bytes, and its budget is {budget:,}. Move detail to docs, and link them."
            )
            yield fault("size-budget", page.path, 1, message)
    for path, page in budgeted.items():
        if posixpath.basename(path) != RULES_FILE:
            continue
        if page.text.lstrip().startswith("---") and read_front_matter(page.data, path).body_line > 1:
            yield fault("rules-front-matter", page.path, 1, "Agents read this front matter as rules. Remove it.")
        if not in_hub_folder(path):
            yield from _route(listing, layout, pages, path, over)


def _route(listing: Listing, layout: Layout, pages: dict[str, Page], path: str, over: set[str]) -> Iterator[Fault]:
    page = pages[path]
    linked = hub_of_spoke(path, page.linked_paths, listing.exists) if layout.is_spoke(path) else None
    if not (hub := linked or layout.hub_around(path)):
        return
    if layout.is_spoke(path) and not linked and page is not pages.get(hub.rules) and hub.rules not in page.linked_paths:
        message = f"This does not link back to its hub. Add [the hub's rules]({link_to(path, hub.rules)})."
        yield fault("spoke-without-hub", page.path, 1, message)
    eager = [other for other in _eager_files(layout, hub, path) if other in pages]
    total = sum(_size(pages[other]) for other in eager)
    # Only the file that tips the total is reported, and not when one of them is too large by itself.
    is_tipped_here = total - _size(page) <= EAGER_BUDGET or path == hub.rules
    if total > EAGER_BUDGET and is_tipped_here and not over.intersection(eager):
        message = f"{total:,} bytes load at the start here, and the budget is {EAGER_BUDGET:,}: {', '.join(eager)}."
        yield fault("size-budget", page.path, 1, message)


def _eager_files(layout: Layout, hub: Hub, path: str) -> list[str]:
    base = [f"{layer}/{RULES_FILE}"] if (layer := layout.layer_of(hub)) else []
    chain = [posixpath.join(folder, RULES_FILE) for folder in folders_down_to(posixpath.dirname(path))]
    return list(dict.fromkeys([*base, *chain, hub.rules, hub.file(STRUCTURE_FILE), hub.file(DEPENDENCIES_FILE)]))


def _budget(path: str) -> int | None:
    name = posixpath.basename(path)
    return BASE_RULES_BUDGET if name == RULES_FILE and in_hub_folder(path) else BUDGETS.get(name)


def _size(page: Page) -> int:
    """The same in every checkout."""
    return len(page.text.replace("\r\n", "\n").encode())
