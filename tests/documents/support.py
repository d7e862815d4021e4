import datetime

from terret.hub.documents import load_template
from tests.workflows.support import says, when

AUTHOR, REVIEWER = "You are the `author`", "You are the `reviewer`"
BLOCKER = {"severity": "blocker", "dimension": "failure-modes", "section": "2", "message": "A full disk loses data."}
HINT = {"severity": "suggestion", "dimension": "simplicity", "section": "3", "message": "Drop the second cache."}


def with_hub(user, folder="."):
    repo = user.repo({"README.md": "# Shop\n\nSells things.\n", f"{folder}/cart.py": "def total():\n    return 0\n"})
    user.terret("init", folder, cwd=repo)
    user.commit(repo)
    return repo


def path_of(kind, name, hub=""):
    return f"{hub}_agents/{kind}s/{datetime.date.today()}-{name}-{kind}.md"


def design(repo, words="", status="draft", name="NAME"):
    text = load_template(repo, "design").skeleton
    return text.replace('"draft"', f'"{status}"').replace("NAME", name) + words


def plan(repo, *milestones, status="draft"):
    """Each milestone is a title and a validation. The template's own last one follows them."""
    text = load_template(repo, "plan").skeleton.replace('"draft"', f'"{status}"')
    start, end = text.index("### Milestone 1"), text.index("### Milestone 2")
    own = "".join(
        f"### Milestone {number}: {title}\n\n**Steps:**\n\n- Edit it.\n\n**Validation:**\n\n- {validation}\n\n"
        for number, (title, validation) in enumerate(milestones, 1)
    )
    return text[:start] + own + text[end:].replace("Milestone 2", f"Milestone {len(milestones) + 1}")


def writes(repo, path, content, **conditions):
    return when({"write": {"path": str(repo / path), "content": content}}, **{"step": 0, **conditions})


def review(*findings, status=None, **conditions):
    answer = says(status or ("blockers" if BLOCKER in findings else "clear"), findings=list(findings))
    return when(answer, **({"contains": REVIEWER} | conditions))
