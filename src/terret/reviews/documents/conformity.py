"""The front matter that is Terret's to write, and what else a draft must satisfy before anyone reviews it."""

import posixpath

from terret.hub.checks.unsaved import findings_with
from terret.hub.documents import milestones, with_fields
from terret.reviews.documents.drafts import Draft
from terret.reviews.documents.milestone_checks import condition_of


def stamped(draft: Draft, text: str, path: str, status: str) -> str:
    """The text as it should be at `path`, whatever its author wrote in these fields."""
    name = posixpath.basename(path)
    fields = {"id": name.removesuffix(f"-{draft.kind}.md"), "status": status, "date": name[:10]}
    if draft.kind == "plan":
        link = posixpath.relpath(draft.design, posixpath.dirname(path)) if draft.design else "none"
        fields["design_doc"] = f"/{draft.design}" if link.startswith("../../../") else link
    return with_fields(text.replace(posixpath.basename(draft.path), name).strip() + "\n", fields)


def problems_of(draft: Draft, text: str, path: str) -> list[str]:
    """What `check --strict` would say of the text at `path`, and the milestones that no command could prove."""
    if not text:
        return [f"There is no document at {path}. It must be a plain file of UTF-8 text, of at most 1 MiB."]
    findings = [finding for finding in findings_with(draft.root, path, text.encode()) if finding.file == path]
    problems = [f"line {finding.line}: {finding.message} [{finding.rule}]" for finding in findings]
    for milestone in milestones(text) if draft.kind == "plan" else ():
        if milestone.validation and not condition_of(milestone):
            problems.append(
                f"line {milestone.line}: The validation of milestone {milestone.number} has no command that must "
                "succeed. Start an item with one, in backticks."
            )
    return problems
