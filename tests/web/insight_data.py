"""Tasks and verdicts for the tests of the pages that show them."""

import json

from tests.support.comparing import knowing_model, write_manifest
from tests.support.user import write_files

PATCH = "diff --git a/answer.txt b/answer.txt\n--- a/answer.txt\n+++ b/answer.txt\n@@ -1 +1 @@\n-jam\n+marmalade\n"
MARKUP = "<img src=x onerror=alert(1)>"
PLAN = [
    {"id": "old", "title": "Choose a database", "status": "closed"},
    {"id": "schema", "title": "Design the schema", "blockers": ["old"], "doneWhen": "touch ran", "priority": 1},
    {"id": "api", "title": "Write the API", "blockers": ["schema"]},
    {"id": "docs", "title": "Document the API", "blockers": ["api", "schema"]},
    {"id": "seed", "title": "Größe prüfen", "blockers": ["schema"]},
    {"id": "ui/menu", "title": MARKUP, "description": MARKUP},
    {"id": "stuck", "title": "Renew the licence", "status": "blocked"},
    {"id": "later", "title": "Tidy up", "status": "deferred", "deferUntil": "2999-01-01"},
    {"id": "due", "title": "Was put off", "status": "deferred", "deferUntil": "2001-01-01", "blockers": ["stuck"]},
    {"id": "note", "title": "House style", "status": "pinned"},
    {"id": "busy", "title": "Fix the build", "status": "in_progress"},
]


def write_tasks(repo, tasks):
    """As a pull would bring them."""
    write_files(repo, {"_agents/tasks.jsonl": "".join(json.dumps(task) + "\n" for task in tasks)})


def many_tasks(count):
    """One tree, in which each task frees two."""
    return [
        {"id": f"t{n:05}", "title": f"Step {n}", "blockers": [f"t{n // 2:05}"] * (n > 1)} for n in range(1, count + 1)
    ]


def graded_comparison(user, repo, out, scores):
    """The verdict that `terret compare` writes when it resumes trials that have these pairs of scores already."""
    files = {".lock": ""}
    for pair, both in enumerate(scores, 1):
        for side, score, cost in zip(("baseline", "candidate"), both, (0.02, 0.021), strict=True):
            check = {"id": "command", "passed": score == 100, "weight": 100, "detail": MARKUP}
            record = {"version": 1, "score": score, "checks": [check], "warnings": [], "tokens": 900 + pair}
            trial = f"trials/{pair:03}-{side}"
            files[f"{trial}/trial.json"] = json.dumps(record | {"cost_usd": cost * (1 + pair % 3), "seconds": 3})
            files |= {f"{trial}/patch.diff": PATCH, f"{trial}/receipt.json": json.dumps({"id": f"{side}-{pair}"})}
    write_files(out, files)
    options = ["--model", knowing_model(user), "--pairs", len(scores), "--out", out]
    return user.json("compare", write_manifest(repo), *options, cwd=repo, code=None)
