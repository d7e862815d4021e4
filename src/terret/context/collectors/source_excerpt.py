"""The lines around each error or named place, and the passage of each best file that is nearest to the query."""

from terret.context.gathering import Gathering, Spot
from terret.context.outlines import Outline, Symbol
from terret.context.ranking import Search
from terret.context.redaction import redact
from terret.context.sections import Item, Section

_LINES_BEFORE = 8
_CLOSE = 60
"""How many lines around a passage are searched for a secret that runs into it."""


def collect(gathering: Gathering) -> Section:
    pointed_at = {spot.path for spot in gathering.spots}
    wanted = gathering.limits["maxExcerpts"]
    others = [Spot(path, None, gathering.reason(path)) for path in gathering.matches[:wanted] if path not in pointed_at]
    shown: list[tuple[str, range]] = []
    items: list[Item] = []
    beyond = 0
    for spot in [*gathering.spots, *others]:
        if any(path == spot.path and (spot.line is None or spot.line in span) for path, span in shown):
            continue
        if len(items) >= wanted:
            beyond += spot.path in pointed_at
        elif item := _excerpt(gathering, spot):
            items.append(item)
            shown.append((spot.path, range(item.fields["line"], item.fields["line"] + len(item.lines))))
    return Section("source-excerpt", "Excerpts", [*_left_out(gathering), *items], beyond)


def _left_out(gathering: Gathering) -> list[Item]:
    """Says why a file that was asked for by name is missing."""
    codebase = gathering.codebase
    named = dict.fromkeys(spot.path for spot in gathering.inputs.paths)
    return [
        Item(f"{path} is left out: {codebase.skipped.get(path, 'ignored, or not a file of the project')}.", path=path)
        for path in named
        if path not in codebase.files and not (codebase.root / path).is_dir()
    ]


def _excerpt(gathering: Gathering, spot: Spot) -> Item | None:
    codebase, most = gathering.codebase, gathering.limits["maxSourceExcerptLines"]
    text = codebase.text(spot.path)
    lines = text.removesuffix("\n").split("\n")
    if not text.strip() or not most:
        return None
    outline = codebase.outline(spot.path) if spot.line or codebase.files[spot.path].role == "source" else Outline()
    focus = min(spot.line, len(lines)) if spot.line else _best_line(lines, outline, gathering.search)
    symbol = outline.symbol_at(focus) if len(lines) > most else None
    start, end = _span(focus, symbol, most) if len(lines) > most else (1, len(lines))
    end = min(end, len(lines))
    stop, before = min(end, start + most - 1), min(_CLOSE, start - 1)
    safe = redact("\n".join(lines[start - 1 - before : stop + _CLOSE])).split("\n")[before:]
    numbered = tuple(f"{number} {line}".rstrip() for number, line in zip(range(start, stop + 1), safe, strict=False))
    name = symbol.full_name if symbol else None
    summary = f"{spot.path}:{start}" + (f" in {name}" if name else "")
    return Item(summary, {"line": start, "symbol": name}, numbered, spot.path, spot.reason, end - stop)


def _span(focus: int, symbol: Symbol | None, most: int) -> tuple[int, int]:
    """The first and last line worth showing: the whole definition if it fits, or else what is near `focus`."""
    if symbol and (symbol.end - symbol.line < most or focus - symbol.line <= min(_LINES_BEFORE, most // 3)):
        return symbol.line, symbol.end
    start = max(1, focus - min(_LINES_BEFORE, most // 3))
    return start, min(start + most - 1, focus + 2 * _LINES_BEFORE)


def _best_line(lines: list[str], outline: Outline, search: Search | None) -> int:
    """A line counts for what it says, and for the name of the definition that it starts."""
    first = outline.symbols[0].line if outline.symbols else 1  # imports name much, and say little
    if not search:
        return first
    scores = {first + at: weight for at, weight in search.weigh(lines[first - 1 :]).items()}
    for at, weight in search.weigh([symbol.name for symbol in outline.symbols]).items():
        line = outline.symbols[at].line
        scores[line] = max(scores.get(line, 0), weight) + weight
    return max(sorted(scores), key=scores.__getitem__, default=first)
