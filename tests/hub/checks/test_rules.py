"""Each rule, on a hub that is sound but for one fault."""

import re

import pytest

from terret.hub.checks.catalogue import RULES
from tests.hub.checks.samples import DESIGN, DESIGN_FILE, HUB, PLAN, PLAN_FILE, manifest, package, skill
from tests.support.user import PROJECT

SKILL = "app/_agents/skills/deploy/SKILL.md"
SKILLS = "app/_agents/skills.json"
PERSONA = "app/_agents/agents/guide.md"
SPOKE = "app/ui/AGENTS.md"
BACK = "[Hub](/app/AGENTS.md)\n\n"

# The rule, its severity, the line, and the files to change, of which the first is where the finding is due.
CASES = [
    ("unreadable-file", "error", 1, {"AGENTS.md": b"caf\xe9"}),
    ("file-encoding", "warning", 1, {"AGENTS.md": "Rules".encode("utf-16")}),
    ("broken-link", "error", 3, {"AGENTS.md": "# Rules\n\nSee [setup](docs/setup.md).\n"}),
    ("broken-link", "error", 3, {"AGENTS.md": "See [setup].\n\n[setup]: /docs/setup.md\n"}),
    ("broken-link", "error", 1, {"AGENTS.md": '<p><img src="docs/logo.png"></p>\n'}),
    ("broken-link", "error", 1, {"AGENTS.md": "[Guide](docs/Guide.md)"}),
    ("broken-link", "error", 1, {".claude/commands/ship.md": "[Steps](steps.md)"}),
    ("broken-link", "error", 5, {SKILL: skill(body="[More](references/more.md)")}),
    ("broken-link", "error", 2, {PLAN_FILE: PLAN.replace("cache-design", "queue-design")}),
    ("broken-link", "warning", 9, {DESIGN_FILE: DESIGN + "[To come](/app/cache.py)"}),
    ("broken-link", "warning", 1, {"AGENTS.md": "[Next door](../other/README.md)"}),
    ("broken-link", "warning", 1, {"AGENTS.md": "Write links like [this](docs/topic.md)."}),
    ("broken-link", "warning", 1, {"AGENTS.md": 'Good: "Say it once. See [why](docs/why.md)."'}),
    ("broken-link", "warning", 1, {"AGENTS.md": "[Site](www.example.org/a.md)"}),
    ("broken-link", "warning", 1, {"AGENTS.md": "Call handlers[0](event) directly."}),
    ("broken-link", "warning", 1, {"lib/AGENTS.md": "[Guide](docs/guide.md)"}),
    ("broken-link", "warning", 1, {"templates/web/AGENTS.md": "[Entry](src/main.ts)"}),
    ("broken-anchor", "error", 1, {"AGENTS.md": "[Setup](docs/guide.md#setup)"}),
    ("broken-anchor", "error", 1, {"AGENTS.md": "[Up](#setup)\n\n```\n# Setup\n```\n"}),
    ("broken-anchor", "warning", 1, {"AGENTS.md": "[Up](#build-test)\n\n# Build & test\n"}),
    ("broken-anchor", "warning", 1, {"AGENTS.md": "[API](api.md#run)", "api.md": "::: app.api\n"}),
    ("broken-import", "error", 1, {"CLAUDE.md": "@AGENTS.md\n"}),
    ("broken-import", "warning", 1, {"CLAUDE.md": "The API is in @acme/kit/README.md.\n"}),
    ("broken-import", "warning", 1, {"AGENTS.md": "Follow @docs/style.md.\n"}),
    ("stale-path", "warning", 2, {"AGENTS.md": "Start\nat `docs/setup.md`."}),
    ("stale-path", "warning", 1, {"AGENTS.md": "The entry point is `server/main.py:12`."}),
    ("stale-path", "warning", 1, {"AGENTS.md": "- `server/` holds the API"}),
    ("stale-path", "warning", 1, {"AGENTS.md": "Pages are `docs/pages/**/*.md`."}),
    ("stale-path", "warning", 2, {"AGENTS.md": "```sh\n./scripts/test.sh --all\n```"}),
    ("stale-path", "warning", 1, {"a/AGENTS.md": "Start at `src/cli.ts`.", "a/src/x.ts": "", "b/src/cli.ts": ""}),
    ("stale-make-target", "warning", 1, {"AGENTS.md": "`make lint`", "Makefile": ".PHONY: lint\nall:\n\tlint: x\n"}),
    ("stale-make-target", "warning", 1, {"AGENTS.md": "`make docs`", "Makefile": "BIN := a\n$(BIN):\n"}),
    ("stale-make-target", "warning", 1, {"AGENTS.md": "`make -C a x1`", "Makefile": "x1:\n", "a/Makefile": "x2:\n"}),
    ("stale-path", "warning", 1, {"AGENTS.md": "See `docs/a.md`.", "samples/one/docs/a.md": ""}),
    ("stale-path", "warning", 3, {"AGENTS.md": "- `app/`\n- `docs/`\n- `ui/`"}),
    ("broken-link", "warning", 1, {"AGENTS.md": "![Chart](/images/chart.png)"}),
    ("broken-link", "warning", 2, {"AGENTS.md": "# Examples\n[Topic](docs/topic.md)"}),
    ("stale-make-target", "warning", 1, {"AGENTS.md": "Run `make lint`."}),
    ("stale-script", "warning", 1, {"AGENTS.md": "`npm run lint`", "package.json": package("build")}),
    ("stale-script", "warning", 2, {"AGENTS.md": "```\n$ CI=1 pnpm e2e:ui # slow\n```", "package.json": package()}),
    (
        "stale-script",
        "warning",
        1,
        {"AGENTS.md": "`yarn lint`", "package.json": "{}", "web/package.json": package("lint"), "b/package.json": "{"},
    ),
    ("front-matter", "error", 1, {SKILL: "# Deploy\n"}),
    ("front-matter", "error", 1, {SKILL: "---\nname: deploy\n\nSteps.\n"}),
    ("front-matter", "warning", 1, {SKILL: "\ufeff" + skill()}),
    ("front-matter", "warning", 1, {SKILL: skill().replace("\n", "\r\n")}),
    ("front-matter", "warning", 1, {SKILL: skill().replace("---", "---  ", 1)}),
    ("front-matter", "warning", 3, {SKILL: skill(description="Use when: releasing")}),
    ("front-matter", "warning", 3, {PERSONA: skill("guide", "Use when: lost")}),
    ("skill-name", "error", 2, {SKILL: skill("ship")}),
    ("skill-name", "error", 2, {"skills/a/SKILL.md": skill("../a")}),
    ("skill-name", "error", 1, {SKILL: "---\ndescription: Ships.\n---\n"}),
    ("skill-name", "warning", 1, {".claude/skills/a/SKILL.md": "---\ndescription: Ships.\n---\n"}),
    ("skill-name", "warning", 2, {"skills/a/SKILL.md": skill("ship")}),
    ("skill-name", "warning", 2, {"skills/Big_One/SKILL.md": skill("Big_One")}),
    ("skill-description", "error", 3, {SKILL: skill(description='""')}),
    ("skill-description", "error", 3, {SKILL: skill(description="x" * 1025)}),
    ("skill-folder", "warning", 1, {".agents/skills/a/skill.md": skill("a")}),
    ("damaged-record", "error", 1, {"_agents/skills.lock.json": "{"}),
    ("damaged-record", "error", 1, {"_agents/sync.json": '{"version": 1}'}),
    ("persona", "error", 1, {PERSONA: "You guide.\n"}),
    ("persona", "error", 4, {PERSONA: skill("guide", "Guides.\nsubagent: maybe")}),
    ("persona", "warning", 4, {PERSONA: skill("guide", "Guides.\nruntime: codex")}),
    ("manifest-schema", "error", 2, {SKILLS: '{\n"entries": [,]}'}),
    ("manifest-path", "error", 1, {SKILLS: manifest("app/_agents/skills/gone")}),
    ("manifest-cycle", "error", 1, {SKILLS: manifest("app/_agents/skills/deploy", inherits=[SKILLS])}),
    ("unlisted", "warning", 1, {"app/_agents/skills/extra/SKILL.md": skill("extra")}),
    ("unlisted", "warning", 1, {PERSONA: HUB[PERSONA], "app/_agents/agents.json": manifest()}),
    ("duplicate-name", "warning", 1, {"app/_agents/agents/second.md": skill("guide")}),
    ("document-name", "warning", 1, {"app/_agents/designs/cache.md": DESIGN}),
    ("document-template", "error", 1, {DESIGN_FILE: DESIGN.replace("## 2. Risks", "")}),
    ("document-template", "error", 1, {DESIGN_FILE: DESIGN.replace("status", "state")}),
    ("plan-milestone", "warning", 6, {PLAN_FILE: PLAN.partition("**Validation")[0]}),
    ("plan-milestone", "warning", 6, {PLAN_FILE: PLAN.replace("Refresh the hub", "Ship")}),
    ("plan-milestone", "warning", 1, {PLAN_FILE: PLAN.partition("###")[0]}),
    ("hub-without-rules", "warning", 1, {"lib/_agents/CODE_STRUCTURE.md": "# Map\n"}),
    ("spoke-without-hub", "warning", 1, {SPOKE: "# UI\n"}),
    ("deep-link", "warning", 5, {SKILL: skill(body="[Guide](../../../../docs/guide.md)")}),
    ("deep-link", "warning", 3, {"x/y/z/AGENTS.md": BACK + "[Guide](../../../docs/guide.md)"}),
    ("bare-at-path", "warning", 3, {SPOKE: BACK + "Read @/docs/guide.md first."}),
    ("rules-front-matter", "warning", 1, {"app/AGENTS.md": "---\ntitle: App\n---\n"}),
    ("size-budget", "warning", 1, {"app/AGENTS.md": "x" * 3073}),
    ("size-budget", "warning", 1, {"app/AGENTS.md": "x" * 12_000}),
    ("size-budget", "warning", 1, {"app/_agents/CODE_STRUCTURE.md": "x" * 3073}),
    ("size-budget", "warning", 1, {"app/_agents/DEPENDENCIES.md": "x" * 2049}),
    ("size-budget", "warning", 1, {"app/_agents/_harness/AGENTS.md": "x" * 2049}),
    ("size-budget", "warning", 1, {SPOKE: BACK + "x" * 3000, "AGENTS.md": "x" * 8000}),
    ("vendor-cut", "warning", 101, {"AGENTS.md": ("x" * 326 + "\n") * 200, "app/AGENTS.md": None}),
    ("vendor-cut", "warning", 1, {"AGENTS.md": "x" * 20_001, "app/AGENTS.md": None}),
    (
        "vendor-cut",
        "warning",
        1,
        {"a/AGENTS.md": "x" * 17_000, "AGENTS.md": "x" * 17_000, "a/b/AGENTS.md": "x", "app/AGENTS.md": None},
    ),
    ("vendor-bridge", "warning", 1, {"CLAUDE.md": "Use tabs.", "AGENTS.md": "Use spaces."}),
    ("vendor-bridge", "warning", 1, {"CLAUDE.md": "AGENTS.md", "AGENTS.md": "Use spaces."}),
    ("vendor-bridge", "warning", 1, {"AGENTS.md": "CLAUDE.md", "CLAUDE.md": "Use spaces."}),
]


def test_a_sound_hub_has_no_findings(found):
    assert found(HUB) == []


@pytest.mark.parametrize(("rule", "severity", "line", "changes"), CASES, ids=[case[0] for case in CASES])
def test_one_fault_gives_one_finding(found, rule, severity, line, changes):
    without_hub = None in changes.values()
    files = {name: text for name, text in changes.items() if text is not None} if without_hub else HUB | changes
    assert found(files) == [f"{next(iter(changes))}:{line} {severity} {rule}"]


def test_every_rule_has_a_case_and_is_documented():
    assert {case[0] for case in CASES} == set(RULES)
    rows = re.findall(r"^\| `([a-z-]+)` \| (error|warning) \|", (PROJECT / "docs/check.md").read_text(), re.MULTILINE)
    assert dict(rows) == {rule: severity for rule, (severity, _) in RULES.items()}


def test_a_listed_skill_with_a_link_out_of_its_folder(user, found):
    root = user.repo(HUB, commit=False)
    (root / SKILL).with_name("guide.txt").symlink_to(root / "docs/guide.md")
    assert found(root) == [f"{SKILL}:1 warning skill-folder"]


def test_the_hubs_conventions_stop_at_its_edge(found):
    text = "---\ntitle: x\n---\n[Guide](../../../docs/guide.md) @/docs/guide.md\n\n" + "x" * 5000
    assert found(HUB | {"x/y/z/AGENTS.md": text}) == []


def test_codex_may_be_given_more_room(found):
    files = {"AGENTS.md": "x" * 17_000, "a/AGENTS.md": "x" * 17_000}
    assert found(files | {".codex/config.toml": "project_doc_max_bytes = 65_536\n"}) == []


@pytest.mark.parametrize("link", [".claude/skills", ".claude/skills/pdf"])
def test_a_link_to_skills_that_are_gone(user, found, link):
    root = user.repo({".claude/settings.json": "{}", ".agents/skills/a/SKILL.md": skill("a")}, commit=False)
    (root / link).parent.mkdir(exist_ok=True)
    (root / link).symlink_to("../.agents/skills/gone")
    (root / ".agents/skills/b").symlink_to("../../.claude")
    assert found(root) == [f"{link}:1 error unreadable-file"]


def test_a_description_in_brackets_is_not_called_missing(user):
    root = user.repo({"skills/a/SKILL.md": skill("a", "[Beta]")})
    assert "Put it in quotes" in user.terret("check", cwd=root, code=1).stdout
