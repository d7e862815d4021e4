import json
from collections import Counter
from dataclasses import replace

import pytest

from terret import TerretError
from terret.experiments.compare import design_warnings
from terret.experiments.designs import Choices, axes, changed_agent_files, load_design
from terret.experiments.runner import plan_pairs
from terret.gateway.evidence import Budget
from tests.support.comparing import SKILL, write_manifest
from tests.support.user import write_files


def design_of(user, file, **choices):
    return load_design(file, Choices(**{"folder": file.parent, "model": user.steps()} | choices))


def task_with(**changes):
    return {"task": {"fixture": "fixture", "prompt": "prompt.md", "grader": {"command": "true"}} | changes}


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"runtimeProfiles": {}}, "runtimeProfiles"),
        ({"schemaVersion": "harness-compare.v2"}, "harness-compare.v2"),
        ({"runtime": {"host": "qoder"}}, "runtime.host is qoder"),
        ({"runtime": {"network": "allow"}}, "runtime.network"),
        ({"runtime": {"permissionMode": "plan"}}, "runtime.permissionMode"),
        ({"runtime": {"tools": ["Read", "WebFetch"]}}, "WebFetch"),
        ({"runtime": {"disallowedTools": ["Bash(rm:*)"]}}, "Bash(rm:*)"),
        ({"runtime": {"temperature": 1}}, "runtime.temperature"),
        ({"trials": {"count": 0}}, "trials.count"),
        ({"variants": {"baseline": "plain", "candidate": "plain"}}, "are the same"),
        ({"variants": {"baseline": "plain", "candidate": "informd"}}, "informed"),
        ({"variants": {"baseline": "plain", "candidate": {"harness": "plain", "model": "script:../x"}}}, "leaves"),
        ({"harness": "/etc/hostname"}, "leaves its folder"),
        (task_with(prompt="../prompt.md"), "leaves its folder"),
        (task_with(prompt="out/secret"), "links out"),
        (task_with(fixture="linking"), "links out"),
        (task_with(fixture="."), "the agent would see it"),
        (task_with(fixture="prompt.md"), "not a folder"),
        (task_with(grader={"command": "true", "files": "fixture"}), "the agent would see it"),
        (task_with(grader={"kind": "judge"}), "task.grader"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(user, changes, said):
    file = write_manifest(user.folder / "experiment", **changes)
    write_files(user.folder, {"secret": "mine", "experiment/linking/a": ""})
    (file.parent / "out").symlink_to(user.folder)
    (file.parent / "linking/b").symlink_to("../../secret")
    with pytest.raises(TerretError) as refusal:
        design_of(user, file)
    assert said in refusal.value.message
    assert refusal.value.exit_code == 2


def test_the_flags_override_another_tools_host_and_model(user):
    runtime = {
        "host": "qoder",
        "model": "fast",
        "tools": ["Read", "Bash", "Write"],
        "disallowedTools": ["Write", "Task"],
    }
    design = design_of(user, write_manifest(user.folder, runtime=runtime | {"timeoutMs": 1500}), runtime="builtin")
    assert (design.pairs, axes(design), design_warnings(design)) == (20, ["harness"], [])
    assert (design.limits.tools, design.limits.timeout) == (("workspace.read", "process.exec"), 1.5)


def test_the_axis_is_named_and_a_mixed_one_is_warned_of(user):
    file, other = write_manifest(user.folder), f"model={user.steps()}"
    assert axes(design_of(user, file, candidate=(other, "harness=plain"))) == ["model"]
    assert "harness and model" in design_warnings(design_of(user, file, candidate=(other,)))[0]


def test_a_cost_ceiling_needs_a_price(user):
    with pytest.raises(TerretError, match="no known price"):
        design_of(user, write_manifest(user.folder), ceiling=Budget(max_cost=1))


def test_without_takes_a_skill_out_of_the_candidates_harness(user):
    design = design_of(user, file := write_manifest(user.folder), without=("password",))
    assert design.baseline.revision.harness == "informed"
    assert [len(variant.revision.skills) for variant in design.variants.values()] == [0, 1]
    with pytest.raises(TerretError, match="password"):
        design_of(user, file, without=("pasword",))


@pytest.fixture
def suite(user):
    repo = user.repo({"AGENTS.md": "Old rules.\n", "app.py": ""})
    tasks = [
        {"id": f"t{n}", "prompt": "-", "commit": "HEAD", "grader": {"command": "true", "files": "hidden"}}
        for n in range(3)
    ]
    files = {
        "AGENTS.md": "New rules.\n",
        "later.py": "",
        ".agents/skills/password/SKILL.md": SKILL,
        ".claude/skills/copy/SKILL.md": SKILL,
        "_agents/plans/answer.md": "",
        "_agents/hidden/test_app.py": "",
        "_agents/suite.json": json.dumps({"schemaVersion": "terret.suite.v1", "tasks": tasks}),
    }
    write_files(repo, files)
    return repo / "_agents/suite.json"


def test_a_suite_alone_compares_the_edited_agent_files_with_the_last_commit(user, suite):
    design = design_of(user, suite)
    skills = [".agents/skills/password/SKILL.md", ".claude/skills/copy/SKILL.md"]
    assert changed_agent_files(design) == [*skills, "AGENTS.md"]
    before, after = (design.tasks[0].files(variant) for variant in design.variants.values())
    assert (before["AGENTS.md"].content, after["AGENTS.md"].content) == (b"Old rules.\n", b"New rules.\n")
    assert sorted(after) == [*skills, "AGENTS.md", "app.py"]
    assert "3 tasks" in design_warnings(design)[0]


def test_without_takes_every_copy_of_a_skill_or_one_file(user, suite):
    design = design_of(user, suite, without=("password", "./AGENTS.md"))
    assert list(design.tasks[0].files(design.baseline)) == ["app.py"]


def test_the_order_follows_the_seed_and_shares_the_pairs_evenly(user, suite):
    design = design_of(user, suite)

    def order(seed):
        return [(pair.task.id, pair.order[0]) for pair in plan_pairs(replace(design, seed=seed))]

    assert order(1) == order(1) != order(2)
    assert sorted(Counter(task for task, _ in order(1)).values()) == [6, 7, 7]
    assert {first for _, first in order(1)} == {"baseline", "candidate"}
