"""The diff of each changed file."""

from terret.base.wording import counted
from terret.context.changes import diff_lines
from terret.context.gathering import Gathering
from terret.context.sections import Item, Section


def collect(gathering: Gathering) -> Section:
    changes = gathering.changes
    shown = changes.files[: gathering.limits["maxFiles"]]
    since = f"since {changes.base[:12]}" if changes.base else "before the first commit"
    total = f"{counted(len(changes.files) + changes.hidden, 'file')} changed {since}."
    if changes.hidden:
        total += f" Not shown: {changes.hidden:,} secret, generated, binary or linked."
    elif not changes.files:
        total += " For earlier commits, pass --base."
    items = [Item(total, {"base": changes.base, "changedFiles": len(changes.files), "hiddenFiles": changes.hidden})]
    for change in shown:
        lines = diff_lines(gathering.codebase, changes.base, change)
        added, removed = (sum(line.startswith(sign) for line in lines) for sign in "+-")
        status = f"renamed from {change.old_path}" if change.status == "renamed" else change.status
        summary = f"{change.path}: {status}" + (f", +{added} -{removed}" if lines else "")
        fields = {"status": change.status, "oldPath": change.old_path, "added": added, "removed": removed}
        item = Item(summary, fields, tuple(lines), change.path, status)
        items.append(item.shortened(gathering.limits["maxDiffLines"]))
    return Section("git-diff-context", "Diff", items, len(changes.files) - len(shown))
