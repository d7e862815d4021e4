"""What depends on the files named, or else on the best matches for the query, or else on the changed files."""

from terret.base.wording import counted, some
from terret.context.gathering import Gathering
from terret.context.graph import Graph
from terret.context.imports import family_of
from terret.context.sections import Item, Section

_BEST_MATCHES = 3
_MAX_STEPS = 3
_NAMES_SHOWN = 6


def collect(gathering: Gathering) -> Section:
    graph, targets = _targets(gathering)
    limit, files = gathering.limits["maxFiles"], gathering.codebase.files
    if not targets:
        return Section("dependency-impact", "Dependencies", [Item(_why_nothing(gathering))])
    items = []
    for target in targets[: max(1, limit // 4)]:
        uses, users = graph.dependencies(target), graph.dependents(target)
        summary = f"{target}: used by {counted(len(users), 'file')}" + (
            f"; uses {some(uses, _NAMES_SHOWN)}" if uses else ""
        )
        items.append(Item(summary, {"distance": 0, "uses": uses}, path=target, reason="its dependents are traced"))
    beyond = len(targets) - len(items)
    seen, reached = set(targets), targets
    for distance in range(1, _MAX_STEPS + 1):
        found: dict[str, list[str]] = {}
        for path in reached:
            for user in graph.dependents(path):
                if user not in seen:
                    found.setdefault(user, []).append(path)
        reached = sorted(found, key=lambda user: (files[user].role != "source", -len(found[user]), user))
        seen.update(reached)
        items += [_dependent(user, found[user], distance, files[user].role == "test") for user in reached]
        if len(items) >= limit:
            break
    return Section("dependency-impact", "Dependencies", items[:limit], beyond + len(items[limit:]))


def _why_nothing(gathering: Gathering) -> str:
    if gathering.inputs.paths or gathering.inputs.query or len(gathering.definition.output) > 1:
        return "There is no file here whose imports can be traced."
    return "No source file is named or changed. Pass --path or --query."


def _targets(gathering: Gathering) -> tuple[Graph, list[str]]:
    files = gathering.codebase.files
    reviews = gathering.definition.has("git-diff-context")
    named = [path for path in files if family_of(path) and gathering.is_named(path)]
    if named and not reviews:
        return gathering.graph, named
    maps = gathering.definition.has("repo-map")
    if (gathering.inputs.query or maps) and not reviews:
        sources = [path for path in gathering.matches if files[path].role == "source"]
        return gathering.graph, list(filter(family_of, sources))[:_BEST_MATCHES]
    changed = (path for change in gathering.changes.files for path in (change.path, change.old_path))
    return gathering.graph_of_changes, list(dict.fromkeys(filter(family_of, changed)))


def _dependent(path: str, uses: list[str], distance: int, is_test: bool) -> Item:
    reason = f"{'a test that ' * is_test}{'uses' if distance == 1 else 'is affected through'} {some(uses, 2)}"
    return Item(f"{path}: {reason}", {"distance": distance, "uses": uses, "test": is_test}, path=path, reason=reason)
