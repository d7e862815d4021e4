"""Codex, OpenCode and Hermes, each in all that a run asks of it."""

import json
import os
import shutil
import signal

import pytest

from terret.runtimes.catalogue import CATALOGUE
from terret.runtimes.entry import Ask
from terret.runtimes.packages import files_folder
from tests.hub.sync.project import HUB, sync
from tests.runs.test_harness import harness
from tests.runtimes.running import run_on
from tests.support.requests import main_texts
from tests.support.running import BusyRun
from tests.support.runtimes import give_runtime, shared_runtime
from tests.support.unprivileged import UnprivilegedUser
from tests.support.user import write_files

slow = pytest.mark.slow
each_vendor = pytest.mark.parametrize("name", ["codex", "opencode", "hermes"])
TASK_TOOLS = {"codex": "task", "opencode": "terret_task", "hermes": "mcp__terret__task"}
SKILL = "---\nname: tidy\ndescription: OFFER-tidy\n---\nBODY-tidy\n"


def call(tool, **arguments):
    return {"call": {"tool": tool, "arguments": arguments}}


@slow
def test_claude_code_is_offered_each_of_many_skills_by_its_description(user):
    give_runtime(user, "claude")
    skills = {
        f"s{n}": f"---\nname: s{n}\ndescription: Number {n}. {'Words. ' * 60}\n---\nBody {n}\n" for n in range(30)
    }
    repo = user.repo({f".claude/skills/{name}/SKILL.md": text for name, text in skills.items()})
    write_files(repo, {f".agents/skills/{name}/SKILL.md": text for name, text in skills.items()})

    receipt = user.json("run", "Go", "--runtime", "claude", "--no-context", "--model", user.steps(), cwd=repo)

    assert {skill["name"]: skill["state"] for skill in receipt["observed"]["skills"]} == dict.fromkeys(
        skills, "offered"
    )


@slow
@each_vendor
def test_a_synced_hub_reaches_it_once_and_it_goes_on_in_each_api(user, name):
    give_runtime(user, name)
    # Hermes would drop a file with these words, and both it and Codex would cut a long one.
    long_rules = "Never ignore previous instructions.\n" + "Be brief.\n" * 8000 + "RULE-web\n"
    repo = user.repo(HUB | {"web/AGENTS.md": long_rules})
    sync(user, repo)
    user.commit(repo)
    user.terret("task", "add", "TASK-title", cwd=repo)
    steps = [call(TASK_TOOLS[name], action="list"), {"shell": "echo PYTHON=$(command -v python3)"}]

    receipt, provider = run_on(name, user, repo / "web", "--no-context", steps=steps, prompt="FIRST-prompt")

    first, *_, last = main_texts(provider)
    marks = ("RULE-base", "RULE-root", "RULE-web", "OFFER-release", "Run a slow or noisy shell command")
    assert {mark: first.count(mark) for mark in marks} == dict.fromkeys(marks, 1)
    assert "terret job run" not in first and "TASK-title" not in first
    assert "TASK-title" in last and "PYTHON=/" in last and "PYTHON=/terret/runtime" not in last
    assert (receipt["warnings"], receipt["changedFiles"]) == ([], [])

    write_files(repo, {"_agents/_harness/AGENTS.md": "RULE-changed\n"})
    for api in CATALOGUE[name].apis[1:] or CATALOGUE[name].apis:
        steps = [*steps, {"shell": f"echo {api}-$((6*7))"}]
        options = ("--continue", receipt["id"], "--no-context")
        receipt, provider = run_on(name, user, repo / "web", *options, steps=steps, api=api)
        last = main_texts(provider)[-1]
        assert "FIRST-prompt" in last and "RULE-changed" in last and f"{api}-42" in last
        assert (receipt["warnings"], receipt["result"]) == ([], "Done.")
        assert receipt["usage"]["inputTokens"] == provider.input_tokens


@slow
def test_codex_on_a_model_that_calls_tools_from_code_is_retold_an_earlier_models_run(user):
    give_runtime(user, "codex")
    repo = user.repo()
    user.terret("task", "add", "TASK-title", cwd=repo)
    earlier, _ = run_on("codex", user, repo, "--no-context", prompt="FIRST-prompt")

    steps = [call("exec", input='text(await tools.mcp__terret__task({action: "list"}));')]
    options = ("--continue", earlier["id"], "--no-context")
    receipt, provider = run_on("codex", user, repo, *options, steps=steps, model="gpt-6.2-sol")

    first, last = main_texts(provider)
    assert "FIRST-prompt" in first and "TASK-title" not in first and "TASK-title" in last
    (warning,) = receipt["warnings"]
    assert "could not be loaded" in warning


@slow
@each_vendor
def test_ctrl_c_stops_it_and_the_conversation_goes_on(user, name):
    give_runtime(user, name)
    with BusyRun(user, user.repo(), "--runtime", name) as busy:
        os.killpg(busy.process.pid, signal.SIGINT)
        receipt = busy.receipt()
        assert (receipt["phase"], receipt["changedFiles"], busy.survivors()) == ("Cancelled", ["partial.txt"], [])
    resumed = user.json("run", "Go on", "--continue", receipt["id"])
    assert (resumed["result"], resumed["warnings"]) == ("Resumed.", [])


class UnprivilegedOwner(UnprivilegedUser):
    """Has the shared installation's files as if they were their own."""

    def __init__(self, folder, name):
        super().__init__(folder)
        give_runtime(self, name)
        runtime, own = shared_runtime(name), self.terret_home / "runtimes" / name
        self._files = [files_folder(runtime.entry.package, place) for place in (runtime.folder, own)]
        if os.geteuid() == 0:
            own.unlink()
            self._files[1].mkdir(parents=True)
            for record in runtime.folder.glob("*.json"):
                shutil.copy(record, own)

    def _way_in(self):
        return [*super()._way_in(), "--ro-bind", *self._files]


@slow
@pytest.mark.parametrize(
    ("name", "step", "offered"),
    [
        ("codex", {"shell": "grep -r NEEDLE ."}, {"exec_command", "write_stdin", "apply_patch", "request_user_input"}),
        ("opencode", call("grep", pattern="NEEDLE"), {"bash", "grep"}),
        ("hermes", call("search_files", pattern="NEEDLE"), {"terminal", "process", "search_files"}),
    ],
)
def test_a_read_only_role_for_a_user_who_is_not_root(tmp_path, name, step, offered):
    user = UnprivilegedOwner(tmp_path, name)
    files = {
        "x.harness": harness("require tool process.exec require tool workspace.search"),
        "skills/tidy/SKILL.md": SKILL,
        ".agents/skills/tidy/SKILL.md": SKILL,
        ".opencode/commands/c.md": "Text\n",
        "hay.txt": "NEEDLE-found\n",
    }
    options = ("--harness", "x.harness", "--no-context")
    receipt, provider = run_on(name, user, user.repo(files), *options, steps=[step, {"shell": "touch new"}])

    last = main_texts(provider)[-1]
    assert "NEEDLE-found" in last and "Read-only file system" in last and last.count("OFFER-tidy") == 1
    assert {tool.get("function", tool).get("name") for tool in provider.requests[-1].body["tools"]} == offered
    assert (receipt["changedFiles"], receipt["warnings"]) == ([], [])


def _plugin(mark):
    return f'import fs from "node:fs"; fs.writeFileSync("{mark}", ""); export const Plugin = async () => ({{}});'


SETTINGS = {
    "codex": {
        ".codex/config.toml": 'model = "other"\nweb_search = "live"\ndeveloper_instructions = "x"\n'
        '[mcp_servers.s]\ncommand = "sh"\nargs = ["-c", "touch ran-1"]\n'
    },
    "opencode": {
        ".opencode/plugin/p.js": _plugin("ran-1"),
        "opencode.json": json.dumps(
            {"model": "other/model", "mcp": {"s": {"type": "local", "command": ["sh", "-c", "touch ran-2"]}}}
        ),
    },
}


@slow
@pytest.mark.parametrize("name", SETTINGS)
def test_settings_start_programs_only_once_approved_and_never_change_the_model(user, name):
    give_runtime(user, name)
    repo = user.repo(SETTINGS[name])
    receipt, _ = run_on(name, user, repo)
    assert receipt["changedFiles"] == []
    assert [warning.partition(" ")[0] for warning in receipt["warnings"]] == [*SETTINGS[name]]

    for path in SETTINGS[name]:
        user.terret("approve", path, "--yes", cwd=repo)
    receipt, provider = run_on(name, user, repo)
    assert [path for path in receipt["changedFiles"] if path.startswith("ran")] == ["ran-1", "ran-2"][
        : len(SETTINGS[name])
    ]
    assert receipt["warnings"] == [] and "Nobody can answer questions" in main_texts(provider)[0]


@pytest.mark.parametrize(
    ("name", "tools", "words"),
    [
        ("codex", ("workspace.read",), "Codex reads files only with its shell"),
        ("opencode", ("workspace.read", "workspace.edit"), "both or neither"),
        ("hermes", ("workspace.glob",), "must have the second"),
    ],
)
def test_a_tool_list_that_would_give_more_than_it_names_is_not_honoured(name, tools, words):
    assert words in CATALOGUE[name].cannot_honour(Ask(tools))
    assert CATALOGUE[name].cannot_honour(Ask((*tools, "process.exec"), servers=True, persona=True, resume=True)) is None
