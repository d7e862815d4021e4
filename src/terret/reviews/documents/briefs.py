"""What the author and the reviewer of a document are told."""

import json
import posixpath

from terret.base.fences import fence
from terret.hub.discovery import Discovery
from terret.hub.documents import load_template
from terret.hub.layout import REVIEWS_FILE, Hub
from terret.hub.shipped import shipped_text
from terret.hub.tree import Tree
from terret.reviews.documents.drafts import Draft
from terret.reviews.documents.places import project_persona, reviewer_persona
from terret.reviews.schemas import SEVERITIES, TEXT, list_of
from terret.runs.steering import Brief, Result

DIMENSIONS = ("requirements", "security", "constraints", "failure-modes", "simplicity", "reliability")

_CONTEXT = "architecture-investigation"
_FINDINGS = list_of(
    severity={"enum": list(SEVERITIES)}, dimension={"enum": list(DIMENSIONS)}, section=TEXT, message=TEXT
)
_AUTHOR = (
    "Write one document, and implement nothing. Read the code first, and name real files and interfaces. Only the "
    "document is kept: every other change is dropped. Terret has it reviewed and approved, so start no reviewer, and "
    "leave its `id`, `date`, `status` and `design_doc` to Terret. The reviewer sees the document and nothing that you "
    "say, so answer a finding in the document, even a wrong one. Return `blocked` only if it cannot be written at all."
)
_MILESTONES = (
    "Each milestone is one change that can be reviewed and land alone. Start each item of its validation with a "
    "command in backticks that runs at the top of the repository, and exits 0 only once the milestone is done. These "
    "commands become the completion conditions of tasks."
)
_REVIEWER = (
    "Critique the draft on each of the guide's six dimensions, and check its claims against the code. Put all that you "
    "find in `findings`, each with what goes wrong and the smallest fix as its `message`. Return `blockers` if one of "
    "them is a blocker, and otherwise `clear`."
)


def briefs(draft: Draft, hub: Hub, found: Discovery) -> dict[str, Brief]:
    """The guides are read once, from the person's own files."""
    tree = Tree(draft.root)
    template = load_template(draft.root, draft.kind, hub.agents, found.layer).text
    guides = [path for folder in (hub.agents, found.layer) if folder and tree.has(path := f"{folder}/{REVIEWS_FILE}")]
    guide = tree.read_text(guides[0]) if guides else shipped_text(f"layer/{REVIEWS_FILE}")
    design = fence(tree.read_text(draft.design), f"the approved design, {draft.design}") if draft.design else ""
    of_plan = [_MILESTONES, design or "This plan has no design, by the person's choice."] * (draft.kind == "plan")
    author = Brief(
        instructions=_AUTHOR,
        task=lambda _: "\n\n".join([_request(draft), _guide(template), *of_plan, *_author_task(draft)]),
        persona=project_persona(hub, found),
        context=_CONTEXT,
        shows_change=False,
        shows_results=False,
    )
    reviewer = Brief(
        instructions=_REVIEWER,
        task=lambda _: "\n\n".join([_request(draft), _guide(guide), *of_plan, *_reviewer_task(draft)]),
        persona=reviewer_persona(draft.kind, found),
        context=_CONTEXT,
        shows_change=False,
        shows_results=False,
        fields={"findings": _FINDINGS},
        check=lambda result, _: _unnamed_blockers(result),
    )
    return {"author": author, "reviewer": reviewer}


def _request(draft: Draft) -> str:
    return "\n\nOn reading a draft, they added:\n\n".join(
        [f"The person asked for a {draft.kind}:\n\n{draft.topic}", *draft.feedback]
    )


def _guide(text: str) -> str:
    return f"Follow the repository's guide.\n<guide>\n{text.strip()}\n</guide>"


def _author_task(draft: Draft) -> list[str]:
    # Without a sandbox, the repository's own path would lead to the person's files, and not to the copy.
    file = f"the file {posixpath.relpath(draft.path, draft.folder)}, as seen from your working folder"
    if not draft.text():
        return [f"Write the {draft.kind} from the guide's template, in {file}."]
    if not draft.findings:
        return [f"Revise the draft in {file}."]
    settle = "Settle each blocker. Fix each important finding, or record why not."
    return [f"Revise the draft in {file}. {settle}", _last_review(draft)]


def _reviewer_task(draft: Draft) -> list[str]:
    again = [_last_review(draft), "Report again each of those that the draft has not settled."] * bool(draft.findings)
    return [fence(draft.text(), f"the draft to review, {draft.path}"), *again]


def _last_review(draft: Draft) -> str:
    lines = (json.dumps(finding, ensure_ascii=False) for finding in draft.findings)
    return fence("\n".join(lines), "the findings of the last review")


def _unnamed_blockers(result: Result) -> str | None:
    if result["status"] == "blockers" and not any(finding["severity"] == "blocker" for finding in result["findings"]):
        return "The status is `blockers`, but no finding has the severity `blocker`."
    return None
