"""The best files, each with the symbols that matter most."""

from terret.context.gathering import Gathering
from terret.context.outlines import Symbol
from terret.context.ranking import Match
from terret.context.sections import Item, Section


def collect(gathering: Gathering) -> Section:
    matches = gathering.matches[: gathering.limits["maxFiles"]]
    title = "Likely files, best first" if gathering.search else "Main files"
    items = [_item(gathering, match) for match in matches]
    return Section("repo-map", title, items, len(gathering.matches) - len(matches))


def _item(gathering: Gathering, match: Match) -> Item:
    search = gathering.search
    is_source = gathering.codebase.files[match.path].role == "source"
    symbols = gathering.codebase.outline(match.path).symbols if is_source or gathering.is_named(match.path) else ()

    def importance(symbol: Symbol) -> tuple[float, bool, int]:
        is_public = not (symbol.parent or symbol.name.startswith("_") or symbol.kind == "value")
        return search.weigh(symbol.name) if search else 0, is_public, symbol.end - symbol.line

    best: dict[str, Symbol] = {}
    for symbol in sorted(symbols, key=importance, reverse=True):
        best.setdefault(symbol.full_name, symbol)
    shown = sorted(list(best.values())[: gathering.limits["maxSymbols"]], key=lambda symbol: symbol.line)
    names = ", ".join(f"{symbol.full_name}:{symbol.line}" for symbol in shown)
    rows = [{"name": symbol.full_name, "kind": symbol.kind, "line": symbol.line} for symbol in shown]
    summary = f"{match.path}: {names}" if names else match.path
    return Item(summary, {"symbols": rows}, path=match.path, reason=match.reason)
