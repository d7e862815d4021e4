import re
import shlex
from pathlib import Path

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
