"""Putting an approved draft into its hub."""

import os

from terret.base.errors import RefusedError
from terret.base.files import write_atomic
from terret.hub.tree import Tree
from terret.reviews.documents.conformity import problems_of, stamped
from terret.reviews.documents.drafts import Draft
from terret.reviews.documents.places import free_path, hub_at


def final_form(draft: Draft, *, force: bool = False) -> tuple[str, str]:
    """The path and the text that approval would save. `force` overrules the reviewer, but never `check`."""
    revise = f"Run `terret doc revise {draft.id}`"
    if not (text := draft.text()):
        raise RefusedError("empty-draft", f"Draft {draft.id} has no text.", f"{revise}.")
    if not force and (state := draft.state()) != "ready":
        why = "has an open blocker" if state == "blocked" else "was not reviewed as it stands"
        raise RefusedError(f"draft-{state}", f"Draft {draft.id} {why}.", f"{revise}, or approve it with --force.")
    hub, _ = hub_at(draft.root, draft.folder)
    path = free_path(Tree(draft.root), hub, draft.kind, draft.topic)
    text = stamped(draft, text, path, "approved")
    if problems := problems_of(draft, text, path):
        message = "\n  ".join([f"Draft {draft.id} does not pass `terret check --strict`:", *problems])
        raise RefusedError("draft-unchecked", message, f"{revise}, or edit {draft.file}.")
    return path, text


def save(draft: Draft, path: str, text: str) -> None:
    """Writes the whole file or none of it, never over another, and then deletes the draft."""
    target = draft.root / path
    target.parent.mkdir(exist_ok=True)
    staged = target.with_name(f".{draft.id}.tmp")
    write_atomic(staged, text)
    try:
        target.touch(exist_ok=False)  # takes the name, also on file systems that have no hard links
        os.replace(staged, target)
    except FileExistsError:
        advice = f"Run `terret doc approve {draft.id}`, which takes the next free name."
        raise RefusedError("in-the-way", f"{path} has appeared meanwhile.", advice) from None
    finally:
        staged.unlink(missing_ok=True)
    draft.delete()
