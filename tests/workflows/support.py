import json

LOOP = """language 0.3
skill tidy { description "AUTHOR-SKILL: keep diffs small." }
workflow loop {
  state-machine entry author
  on author.done -> reviewer
  on reviewer.changes -> author
  stop when reviewer.approved
  stop when author.blocked
}
harness team {
  workflow loop
  agent author { outcomes { done blocked } use skill tidy }
  agent reviewer { outcomes { approved changes } require tool workspace.read require tool process.exec }
}
"""
FILES = {"loop.harness": LOOP, "calc.py": "def add(a, b):\n    return a - b\n", ".gitignore": "*.log\n"}


def result(status, summary="Did it.", evidence=(), **more):
    fields = {
        "status": status,
        "confidence": 0.9,
        "summary": summary,
        "evidence": [{"file": file, "line": line, "reason": "Here."} for file, line in evidence],
        "recommendedNextAction": "Go on.",
        "needsMoreContext": False,
    }
    return fields | more


def says(status, *arguments, prose="", **more):
    return {"say": f"{prose}\n```json\n{json.dumps(result(status, *arguments, **more))}\n```"}


def when(answer, **conditions):
    return {"when": conditions, **answer}
