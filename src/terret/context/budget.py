"""Fitting sections under a ceiling of tokens."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from terret.context.rendering import Format, Omission, render_item, render_section
from terret.context.sections import Item, Section

BYTES_PER_TOKEN = 3.5
"""Between prose, at about four, and dense code, at about three. No tokenizer works offline for every model."""
_FEWEST_LINES = 4
_TOO_SMALL = "Left out: everything, as the budget is too small.\n"


@dataclass(frozen=True)
class Fit:
    text: str
    sections: list[Section]
    omitted: list[Omission]


def estimate_tokens(text: str) -> int:
    return math.ceil(_size(text) / BYTES_PER_TOKEN)


def fit(
    sections: Sequence[Section],
    shares: Sequence[int],
    budget: int,
    format: Format,
    skipped: Sequence[Omission],
    render: Callable[[list[Section], list[Omission]], str],
) -> Fit:
    """Keeps as much of each section's start as fits. Room that one section does not need goes to the others."""
    ceiling = room = int(budget * BYTES_PER_TOKEN)
    while True:
        kept, used = _fill(sections, shares, room, format)
        omitted = [*_omissions(sections, kept), *skipped]
        text = render(kept, omitted)
        if _size(text) <= ceiling:
            return Fit(text, kept, omitted)
        if not used:
            note = f"<omitted>{_TOO_SMALL.strip()}</omitted>\n" if format == "xml" else _TOO_SMALL
            return Fit(note if _size(note) <= ceiling else "", kept, omitted)
        # Halving at most, since a template that repeats the facts shrinks faster than they do.
        room = max(used - (_size(text) - ceiling), used // 2)


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _fill(sections: Sequence[Section], shares: Sequence[int], room: int, format: Format) -> tuple[list[Section], int]:
    kept: list[list[Item]] = [[] for _ in sections]
    used = [0] * len(sections)
    waiting = [at for at, section in enumerate(sections) if section.items]
    while waiting:
        at = min(waiting, key=lambda other: used[other] / shares[other])
        heading = 0 if kept[at] else _size(render_section(replace(sections[at], items=[]), format))
        free = room - sum(used) - heading
        # One long item must not take the room that the other sections are still owed.
        owed = sum(
            _owed(sections[o], len(kept[o]), room * shares[o] // sum(shares) - used[o], format)
            for o in waiting
            if o != at
        )
        whole = sections[at].items[len(kept[at])]
        item = _shortened(whole, free - owed, format) or _shortened(whole, free, format, _FEWEST_LINES)
        if item:
            kept[at].append(item)
            used[at] += heading + _size(render_item(item, format))
        if not item or len(kept[at]) == len(sections[at].items):
            waiting.remove(at)
    return [replace(section, items=items) for section, items in zip(sections, kept, strict=True)], sum(used)


def _owed(section: Section, start: int, share: int, format: Format) -> int:
    wanted = 0
    for item in section.items[start:]:
        if wanted >= share:
            break
        wanted += len(item.summary) + sum(len(line) + 1 for line in item.lines) + (16 if format == "xml" else 3)
    return max(0, min(wanted, share))


def _shortened(item: Item, room: int, format: Format, most: int | None = None) -> Item | None:
    """As much of `item` as fits, if that is enough to be of use."""
    low, high = min(_FEWEST_LINES, len(item.lines)), min(len(item.lines), most or len(item.lines))
    if _size(render_item(item.shortened(high), format)) <= room:
        return item.shortened(high)
    best = None
    while low < high:
        middle = (low + high) // 2
        if _size(render_item(item.shortened(middle), format)) <= room:
            best, low = item.shortened(middle), middle + 1
        else:
            high = middle
    return best


def _omissions(sections: Sequence[Section], kept: Sequence[Section]) -> list[Omission]:
    pairs = list(zip(sections, kept, strict=True))
    shown = [pair for whole, part in pairs for pair in zip(whole.items, part.items, strict=False)]
    found = [
        *(Omission(whole.collector, "budget", len(whole.items) - len(part.items)) for whole, part in pairs),
        Omission("lines", "budget", sum(part.cut - whole.cut for whole, part in shown)),
        *(Omission(section.collector, "limit", section.beyond_limit) for section in sections),
        Omission("lines", "limit", sum(whole.cut for whole, _ in shown)),
    ]
    return [omission for omission in found if omission.count]
