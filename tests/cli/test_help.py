import json
import re
import shlex
from pathlib import Path

import click
import pytest

from terret.cli.main import terret
from tests.support.user import PROJECT, TERRET

_TAB = """eval "$(terret completion bash)"
for line in {lines}; do
    read -ra COMP_WORDS <<<"$line"
    [[ $line != *" " ]] || COMP_WORDS+=("")
    COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)) COMPREPLY=()
    _terret_completion terret
    echo "${{COMPREPLY[*]}}"
done"""


def offered_in_bash(user, folder, *lines):
    env = {"PATH": f"{Path(TERRET).parent}:{user.env['PATH']}"}
    done = user.run("bash", "-c", _TAB.format(lines=shlex.join(lines)), cwd=folder, env=env)
    assert done.stderr == ""
    return [line.split() for line in done.stdout.splitlines()]


def test_the_help_fits_one_screen_and_names_every_command(user):
    lines = user.terret("--help", env={"COLUMNS": "80"}).stdout.splitlines()

    assert len(lines) < 24
    assert max(map(len, lines)) <= 80
    modules = (PROJECT / "src/terret/cli").glob("*.py")
    commands = {path.stem for path in modules if f'("{path.stem}"' in "".join(re.findall("@click.*", path.read_text()))}
    assert commands - set(re.findall(r"\w+", "\n".join(lines))) <= {"hook"}
    assert len(commands) > 25


def test_bash_completes_commands_flags_and_what_is_stored(user):
    repo = user.repo()
    task = user.json("task", "add", "Mend the parser", cwd=repo)["id"]
    lines = ("terret ru", "terret review --verif", "terret task show ", "terret runtime add cl")

    assert offered_in_bash(user, repo, *lines) == [
        ["run", "runs", "runtime", "rules"],
        ["--verify"],
        [task],
        ["claude"],
    ]
    assert offered_in_bash(user, user.folder, "terret task show ") == [[]]


@pytest.mark.parametrize(
    ("shell", "words", "current", "offer"),
    [
        ("bash", "--runtime = cl", "4", "plain,claude"),
        ("zsh", "--runtime=cl", "2", "--runtime=claude"),
        ("fish", "--runtime=cl", "--runtime=cl", "plain,--runtime=claude"),
    ],
)
def test_a_value_that_is_joined_to_its_option_is_completed_in_place(user, shell, words, current, offer):
    env = {"_TERRET_COMPLETE": f"{shell}_complete", "COMP_WORDS": f"terret run {words}", "COMP_CWORD": current}
    assert offer in user.terret(env=env).stdout.splitlines()


@pytest.mark.parametrize(("typed", "meant"), [("reveiw", "'review'"), ("plan", "`terret doc plan`")])
def test_an_unknown_command_leads_to_the_one_that_was_meant(user, typed, meant):
    assert f"Did you mean {meant}?" in user.terret(typed, code=2).stderr


def test_all_that_takes_a_run_a_runtime_an_agent_or_a_task_offers_them():
    def parameters(command, path):
        yield from ((path, parameter) for parameter in command.params)
        for name in command.list_commands(None) if isinstance(command, click.Group) else ():
            yield from parameters(command.get_command(None, name), f"{path} {name}")

    wanted = [
        (f"{path} {parameter.opts[0]}", parameter)
        for path, parameter in parameters(terret, "terret")
        if {"--runtime", "--agent", "agent"} & set(parameter.opts) or parameter.metavar in ("ID", "[ID]", "AGENT")
    ]
    silent = {name for name, p in wanted if not p._custom_shell_complete and not isinstance(p.type, click.Choice)}

    assert len(wanted) > 40
    assert {name for name in silent if not name.endswith("--deployment")} == set()


@pytest.mark.slow
def test_bash_offers_runs_agents_and_what_the_hub_has(user):
    repo = user.repo()
    user.terret("init", cwd=repo)
    agent = {"apiVersion": "terret.dev/v1alpha1", "kind": "Agent", "metadata": {"name": "scout"}, "spec": {}}
    user.terret("resource", "apply", "-f", "-", cwd=repo, stdin=json.dumps(agent))
    run = user.json("run", "Look around", "--model", user.steps(), cwd=repo)["id"]
    offers = {
        "terret runs diff ": [run],
        "terret run --continue ": [run],
        "terret run --persona co": ["code-reviewer"],
        "terret chat ": ["scout"],
        "terret resource get agents ": ["scout"],
        "terret resource get nonsense ": [],
        "terret config set runtime ge": ["gemini"],
        "terret compare --without harness-u": ["harness-updater"],
    }

    assert dict(zip(offers, offered_in_bash(user, repo, *offers), strict=True)) == offers
    assert offered_in_bash(user, user.repo(name="other"), "terret runs diff ") == [[]]
