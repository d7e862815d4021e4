"""The best files, each with the symbols that matter most."""

from terret.context.gathering import Gathering
from terret.context.outlines import Symbol
from terret.context.sections import Item, Section


def collect(gathering: Gathering) -> Section:
    matches = gathering.matches[: gathering.limits["maxFiles"]]
    title = "Likely files, best first" if gathering.search else "Main files"
    items = [_item(gathering, path) for path in matches]
    return Section("repo-map", title, items, len(gathering.matches) - len(matches))


def _item(gathering: Gathering, path: str) -> Item:
    search = gathering.search
    is_source = gathering.codebase.files[path].role == "source"
    symbols = gathering.codebase.outline(path).symbols if is_source or gathering.is_named(path) else ()
    weights = search.weigh([symbol.name for symbol in symbols]) if search else {}

    def importance(at: int) -> tuple[float, bool, int]:
        symbol = symbols[at]
        is_public = not (symbol.parent or symbol.name.startswith("_") or symbol.kind == "value")
        return weights.get(at, 0), is_public, symbol.end - symbol.line

    best: dict[str, Symbol] = {}
    for at in sorted(range(len(symbols)), key=importance, reverse=True):
        best.setdefault(symbols[at].full_name, symbols[at])
    shown = sorted(list(best.values())[: gathering.limits["maxSymbols"]], key=lambda symbol: symbol.line)
    names = ", ".join(f"{symbol.full_name}:{symbol.line}" for symbol in shown)
    rows = [{"name": symbol.full_name, "kind": symbol.kind, "line": symbol.line} for symbol in shown]
    summary = f"{path}: {names}" if names else path
    return Item(summary, {"symbols": rows}, path=path, reason=gathering.reason(path))
