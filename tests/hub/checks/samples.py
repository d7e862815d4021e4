"""A small sound hub, for tests to spoil."""

import json


def skill(name="deploy", description="Ships a release.", body="Steps.\n"):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}"


def manifest(*entries, inherits=()):
    lists = {"inherits": inherits, "entries": entries}
    return json.dumps({key: [{"path": path} for path in paths] for key, paths in lists.items()})


def package(*scripts, **fields):
    return json.dumps({"scripts": dict.fromkeys(scripts, "true"), **fields})


DESIGN_FILE = "app/_agents/designs/2026-01-31-cache-design.md"
PLAN_FILE = "app/_agents/plans/2026-01-31-cache-plan.md"
DESIGN = "---\nstatus: draft\n---\n# Cache\n\n## 1. Goals\n\n## 2. Risks\n"
PLAN = """---
design_doc: ../designs/2026-01-31-cache-design.md
---
## Milestones

### Milestone 1: Refresh the hub

**Steps:**

- Edit.

**Validation:**

- `true`
"""
HUB = {
    "app/AGENTS.md": "# App\n\nSee [the map](_agents/CODE_STRUCTURE.md).\n",
    "app/_agents/CODE_STRUCTURE.md": "# Map\n",
    "app/_agents/DEPENDENCIES.md": "# Dependencies\n",
    "app/_agents/skills.json": manifest("app/_agents/skills/deploy"),
    "app/_agents/agents.json": manifest("app/_agents/agents"),
    "app/_agents/skills/deploy/SKILL.md": skill(),
    "app/_agents/agents/guide.md": skill("guide"),
    "app/_agents/_harness/AGENTS.md": "# Base\n",
    "app/_agents/_harness/DESIGNS.md": f"```markdown\n{DESIGN}```\n",
    "app/_agents/_harness/PLANS.md": f"```markdown\n{PLAN}```\n",
    DESIGN_FILE: DESIGN,
    PLAN_FILE: PLAN,
    "app/ui/AGENTS.md": "Part of [the app](../AGENTS.md).\n",
    "docs/guide.md": "# Guide\n",
}
