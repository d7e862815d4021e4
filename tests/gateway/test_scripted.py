import json
import subprocess
import time

import pytest

from terret.gateway.agent_tools import tool_call
from terret.gateway.script import Shell
from terret.gateway.server import MAX_SCRIPTED_REQUESTS
from tests.gateway.support import serving


def tool(name, *required, optional=()):
    properties = {one: {"type": "string"} for one in (*required, *optional)}
    return {"name": name, "input_schema": {"type": "object", "properties": properties, "required": list(required)}}


def block(response):
    return response.json()["content"][0]


def test_the_first_rule_that_matches_answers(user):
    script = user.script(
        {"when": {"contains": "é", "last": "red", "step": 2}, "say": "all three"},
        {"when": {"last": "42"}, "say": "last"},
        {"when": {"contains": "é"}, "say": "contains"},
        {"say": "otherwise"},
    )
    results = [{"type": "tool_result", "tool_use_id": "toolu_42", "content": [{"type": "text", "text": "red"}]}] * 2
    messages = [{"role": "user", "content": "42 é"}, {"role": "user", "content": results}]
    messages.append({"role": "system", "content": "A reminder: 42"})
    with serving(script) as served:
        assert block(served.ask(messages=messages))["text"] == "all three"
        assert block(served.ask(messages=[messages[0], *messages[1:] * 2]))["text"] == "contains"
        assert block(served.ask(text="42 é"))["text"] == "last"
        assert block(served.ask(text="42", system="é"))["text"] == "last"
        assert block(served.ask())["text"] == "otherwise"
        assert served.ask().content == served.ask().content


@pytest.mark.parametrize(
    ("offered", "arguments"),
    [
        (tool("write_file", "path", "content"), {"path": "a/b.py", "content": "x\n"}),
        (tool("Write", "file_path", "content"), {"file_path": "/repo/a/b.py", "content": "x\n"}),
        (tool("write_file", "file_path", "content"), {"file_path": "/repo/a/b.py", "content": "x\n"}),
        (tool("write", "filePath", "content"), {"filePath": "/repo/a/b.py", "content": "x\n"}),
        (tool("Bash", "command", optional=["timeout"]), {"command": "ls"}),
        (tool("bash", "command", "description"), {"command": "ls", "description": "Scripted run"}),
        (tool("run_shell_command", "command"), {"command": "ls"}),
        (tool("terminal", "command"), {"command": "ls"}),
        (tool("exec_command", "cmd", optional=["yield_time_ms"]), {"cmd": "ls", "yield_time_ms": 30_000}),
    ],
)
def test_shell_and_write_become_the_runtimes_own_tools(user, offered, arguments):
    rule = {"shell": "ls"} if "ls" in arguments.values() else {"write": {"path": "a/b.py", "content": "x\n"}}
    with serving(user.script(rule), workspace="/repo") as served:
        call = block(served.ask(tools=[tool("Read", "file_path"), offered]))
    assert (call["name"], call["input"]) == (offered["name"], arguments)


def test_codex_gets_a_patch_or_javascript(user):
    script = user.steps({"write": {"path": "a.py", "content": "x\n\ny\n"}}, {"shell": 'echo "a"'})
    later = [
        {"type": "additional_tools", "tools": [{"type": "custom", "name": "exec"}]},
        {"type": "custom_tool_call_output", "output": "ok"},
    ]
    with serving(script) as served:
        patch = served.ask("openai", tools=[{"type": "custom", "name": "apply_patch"}]).json()["output"][0]
        code = served.ask("openai", main=False, input=later).json()["output"][0]
    assert (patch["type"], code["name"]) == ("custom_tool_call", "exec")
    assert patch["input"] == "*** Begin Patch\n*** Add File: a.py\n+x\n+\n+y\n*** End Patch\n"
    assert 'tools.exec_command({"cmd": "echo \\"a\\""' in code["input"]


@pytest.mark.parametrize(
    "tools", [[tool("exec_command", "cmd")], [tool("create", "path", "file_text"), tool("bash", "command")]]
)
def test_codex_and_copilot_write_through_the_shell(user, tools):
    content = "it's $HOME \\n 100%s\nno final newline"
    with serving(user.script({"write": {"path": "-a b/c.txt", "content": content}})) as served:
        [command] = block(served.ask(tools=tools))["input"].values()
    subprocess.run(["sh", "-c", command], cwd=user.home, check=True)
    assert (user.home / "-a b/c.txt").read_text() == content


def test_a_call_is_made_as_written(user):
    with serving(user.script({"call": {"tool": "nothing", "arguments": {"a": [1]}}})) as served:
        call = block(served.ask())
    assert (call["name"], call["input"]) == ("nothing", {"a": [1]})


def test_a_side_call_gets_a_title_and_takes_no_rule(user):
    schema = {"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]}
    with serving(user.script({"error": 500})) as served:
        assert block(served.ask(main=False))["text"] == "Scripted run"
        titled = served.ask(main=False, output_config={"format": {"type": "json_schema", "schema": schema}})
    assert json.loads(block(titled)["text"]) == {"title": "Scripted run"}


def test_an_error_rule_fails_like_a_provider_after_its_delay(user):
    with serving(user.script({"error": 429, "delay": 0.2})) as served:
        began = time.monotonic()
        assert served.ask("google").json()["error"]["status"] == "RESOURCE_EXHAUSTED"
        assert time.monotonic() - began >= 0.2
    assert served.evidence.last_error.category == "model"


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ({"when": {"step": 1}, "say": "Hi"}, "matches the request at step 0"),
        ({"write": {"path": "a", "content": ""}}, "rule 1: the runtime offers no known tool to write a file"),
    ],
)
def test_a_script_without_an_answer_ends_the_run(user, rule, problem):
    changes = []
    with serving(user.script(rule), on_change=changes.append) as served:
        assert problem in served.ask().text
    assert changes[-1].fatal.category == "model"
    assert problem in changes[-1].fatal.message


def test_a_script_that_never_stops_is_ended(user):
    with serving(user.script({"shell": "true"})) as served:
        statuses = [served.ask().status_code for _ in range(MAX_SCRIPTED_REQUESTS + 1)]
    assert statuses == [200] * MAX_SCRIPTED_REQUESTS + [400]
    assert "still going" in served.evidence.fatal.message


def test_the_optional_parameters_of_a_strict_tool_are_left_null():
    properties = {
        "command": {"type": "string"},
        "timeout": {"anyOf": [{"type": "number"}, {"type": "null"}]},
        "folder": {"type": ["string", "null"]},
        "tries": {"anyOf": [{"type": "integer"}, {"type": "string"}]},
    }
    tool = {"type": "function", "name": "bash", "parameters": {"properties": properties, "required": [*properties]}}
    arguments = tool_call(Shell("ls"), [tool], None).arguments
    assert arguments == {"command": "ls", "timeout": None, "folder": None, "tries": 1}
