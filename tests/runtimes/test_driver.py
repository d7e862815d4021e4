"""What the ACP driver answers an agent, and what it takes as the agent's result."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from terret.runtimes.acp_driver import AcpDriver, AgentError
from terret.runtimes.acp_transport import PipeTransport
from tests.adapters.support import approve_unchecked, describe

AGENT = Path(__file__).with_name("asking_agent.py")
KINDS = ("read", "search", "edit", "delete", "move", "execute", "fetch", "think", "other")


def ask(kind, title="Do it", choices=("allow_always", "allow_once", "reject_always", "reject_once")):
    call = {"toolCallId": "t", "title": title} | ({"kind": kind} if kind else {})
    return {"toolCall": call, "options": [{"kind": choice, "optionId": choice} for choice in choices]}


def say(text, **more):
    return {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}, **more}


def tool(update="tool_call", identity="t", **fields):
    return {"sessionUpdate": update, "toolCallId": identity, **fields}


def play(*steps, **options):
    """Returns the result, the events and the warnings of one turn."""
    events, warnings = [], []

    async def turn(process):
        transport = await PipeTransport.open(process)
        driver = AcpDriver(transport, lambda *event: events.append(event), warn=warnings.append, **options)
        await driver.initialize()
        await driver.new_session({"cwd": "/", "mcpServers": [], "_meta": {}})
        try:
            await asyncio.wait_for(driver.prompt(json.dumps(steps)), 120)
        finally:
            await driver.close()
        return driver.result

    with subprocess.Popen([sys.executable, AGENT], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={}) as process:
        return asyncio.run(turn(process)), events, warnings


@pytest.mark.parametrize(
    ("tools", "refused"),
    [
        (None, ""),
        ((), "read search edit delete move execute fetch"),
        (("workspace.read",), "search edit delete move execute fetch"),
        (("workspace.glob", "workspace.write"), "execute fetch"),
        (("workspace.search", "process.exec"), "edit delete move fetch"),
    ],
)
def test_only_the_kinds_of_tool_that_a_run_has_get_a_yes(tools, refused):
    result, events, _ = play(*map(ask, KINDS), tools=tools)
    assert result.split() == ["reject_once" if kind in refused else "allow_once" for kind in KINDS]
    assert [data["kind"] for event, data in events if event == "refusal"] == refused.split()


def test_a_question_without_a_kind_has_that_of_its_tool_call():
    assert play(tool(kind="execute"), ask(None), tools=("workspace.read",))[0] == "reject_once"


def test_a_call_that_only_its_question_announced_is_shown_once_it_is_updated():
    _, events, _ = play(ask("execute", "make"), tool("tool_call_update", status="completed", title=None), ask("edit"))
    assert [data for event, data in events if event == "tool"] == [
        {"id": "t", "title": "make", "kind": "execute", "status": "completed"}
    ]


@pytest.mark.parametrize("data", ["No credit", {"message": "No credit"}, {"details": "No credit"}])
def test_an_errors_data_is_told_in_any_of_its_forms(data):
    update = {"method": "session/update", "params": {"sessionId": "s", "update": say("Hi")}, "error": None}
    assert play({"raw": update})[0] == "Hi"
    with pytest.raises(AgentError, match="Internal error: No credit"):
        play({"raw": {"id": 2, "error": {"code": -32603, "message": "Internal error", "data": data}}})


def test_questions_that_cannot_be_answered_do_not_hold_the_turn():
    steps = [ask("edit", choices=["reject_once"]), {"options": "nonsense"}, {"method": "elicitation/create"}]
    result, _, warnings = play(*steps)
    assert result == "reject_once cancelled error"
    assert len(warnings) == 2 and "only a person can answer" in warnings[0]


def test_endless_refusals_are_all_recorded_but_do_not_fill_the_receipt():
    _, events, warnings = play(*(ask("execute", f"try {n}") for n in range(50)), tools=())
    assert sum(event == "refusal" for event, _ in events) == 50
    assert len(warnings) == 21 and "more often" in warnings[-1]


@pytest.mark.parametrize(
    "steps",
    [
        [say("Note 1."), say("The "), say("answer"), say("Note 2.")],
        [say("The broken"), say("Note 1."), say("The answer")],
        [say("The broken"), say("The ", _meta={"reset": True}), say("answer")],
        [tool(), say("A subagent's text"), tool("tool_call_update", status="completed"), say("The answer")],
        [tool(), say("The ", messageId="m"), tool("tool_call_update", status="failed"), say("answer", messageId="m")],
    ],
)
def test_the_result_is_the_models_last_message(steps):
    assert play(*steps, notices=r"Note \d\.")[0] == "The answer"


def test_a_turn_that_codex_marks_as_failed_is_an_error():
    status = {"sessionUpdate": "session_info_update", "_meta": {"codex": {"threadStatus": {"type": "systemError"}}}}
    with pytest.raises(AgentError, match="Quota used up"):
        play(say("Quota used up"), status)


def test_tool_calls_that_never_end_are_forgotten_oldest_first():
    ends = [tool("tool_call_update", identity, status="completed") for identity in ("0", "1500")]
    _, events, _ = play(*(tool(identity=str(n)) for n in range(1501)), *ends)
    assert [data["id"] for _, data in events if data["status"] == "completed"] == ["1500"]


def test_a_refusal_reaches_the_caller_of_a_headless_run(user):
    env = {"URL": "{{gatewayUrl}}", "KEY": "{{token}}", "TOOLS": "{{tools}}"}
    spec = {"command": ["python3", "{{files}}/agent.py"], "env": env}
    describe(user, "asker", {"agent.py": AGENT.read_text()}, capabilities=["toolFilter"], **spec)
    approve_unchecked(user, "asker")
    harness = "language 0.3 workflow w { session a } harness h { workflow w agent a { require tool workspace.read } }"
    repo = user.repo({"x.harness": harness})
    prompt = json.dumps([ask("read"), ask("execute", "rm \x1b[31m-r\nbuild")])

    options = ("--runtime", "asker", "--harness", "x.harness", "--no-context", "--model", user.steps())
    done = user.terret("run", prompt, *options, cwd=repo)

    (receipt,) = user.json("runs", "list")
    told = "The agent was refused `rm -r build`: that needs process.exec, which this run does not have."
    assert (receipt["result"], receipt["warnings"]) == ("allow_once reject_once", [told])
    assert f"\n{told}\n" in done.stderr
    assert '"event": "refusal"' in (user.terret_home / "runs" / receipt["id"] / "events.jsonl").read_text()
