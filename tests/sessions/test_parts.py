import asyncio
import socket

import pytest

from terret.base.errors import TerretError
from terret.control.chats import new_chat
from terret.control.store import editing
from terret.controller.sessions import Sessions
from terret.runs.sessions.stored import session_file
from terret.runs.sessions.transcript import add_exchange, read_transcript
from terret.runs.sessions.variables import with_variables
from terret.runtimes.acp_driver import AgentError
from terret.runtimes.chat_driver import ChatDriver
from tests.support.running import wait_for

PLAIN = b"HTTP/1.1 200 OK\r\n\r\n"
STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream; charset=utf-8\r\n\r\n"
CHUNK = b'data: {"choices": [{"delta": {"content": "Hi"}}]}\r\n\r\n'


async def answer_to(reply):
    ours, theirs = socket.socketpair()
    _, adapter = await asyncio.open_connection(sock=theirs)
    adapter.write(reply)
    adapter.write_eof()
    driver = ChatDriver(lambda: asyncio.open_connection(sock=ours), "model", lambda *_: None)
    try:
        await driver.prompt("Hello")
    finally:
        adapter.transport.abort()
    return driver.result


def test_a_stream_may_hold_comments_and_chunks_without_text():
    reply = STREAM + b": ping\n\n" + CHUNK + b'data:{"choices": []}\n\n' + CHUNK + b"data: [DONE]"
    assert asyncio.run(answer_to(reply)) == "HiHi"


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (b"hello\r\n\r\n", "did not speak HTTP"),
        (PLAIN + b"[1]", "not a chat completion"),
        (PLAIN + b'{"choices": [{"message": {"content": 7}}]}', "not a chat completion"),
        (PLAIN + b" " * 3_000_000, "larger than 2 MiB"),
        (b"HTTP/1.1 302 Found\r\nLocation: /else\r\n\r\n", "status 302"),
        (STREAM + CHUNK, "ended without"),
        (STREAM + CHUNK + b'data: {"error": {"message": "Out of luck"}}\n\n', "Out of luck"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_reply_fails_the_turn(reply, problem):
    with pytest.raises(AgentError, match=problem):
        asyncio.run(answer_to(reply))


def test_a_transcript_is_bounded_and_outlasts_a_cut_line():
    for number in range(150):
        add_exchange(
            "one", {"at": "", "origin": "user", "prompt": str(number), "result": "x" * 30_000, "state": "succeeded"}
        )
        if number == 148:
            with open(session_file("one", "jsonl"), "a") as file:
                file.write('\n{"version": 1, "pro')
    assert session_file("one", "jsonl").stat().st_size <= 2 * 1024 * 1024
    assert [turn["prompt"] for turn in read_transcript("one")[-2:]] == ["148", "149"]


def test_a_start_that_fails_just_as_new_keys_come_is_made_again_with_them(user, monkeypatch):
    keys = []

    def start(request, *_):
        keys.append((request.model_variables or {}).get("OPENAI_API_KEY"))
        wait_for(lambda: keys[-1] or session.renewing)
        raise TerretError("model", f"Refused {keys[-1]}.", "Try another.")

    async def resume():
        nonlocal session
        sessions = Sessions(lambda: None)
        await sessions.reconcile()
        session = await sessions.session("one")
        await asyncio.to_thread(wait_for, lambda: keys)
        async for _ in sessions.handlers()["chat.resume"]({"name": "one", "variables": {"OPENAI_API_KEY": "new"}}):
            pass

    session = None
    monkeypatch.setattr("terret.runs.sessions.session.perform_run", start)
    with editing() as store:
        store.put(new_chat("one", None, user.repo()))
    with pytest.raises(TerretError, match="Refused new"):
        asyncio.run(resume())


def test_the_controllers_key_never_goes_to_a_clients_address():
    known = {"OPENAI_API_KEY": "a", "ANTHROPIC_API_KEY": "b", "OTHER": "c"}
    given = {"OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}
    assert with_variables(known, given) == given | {"ANTHROPIC_API_KEY": "b"}
