"""One session on the built-in runtime, for a person who wrote no YAML."""

from terret.controller.client import ask, stream
from tests.sessions.support import say
from tests.support.controller import ending_detached_controller
from tests.support.provider import Provider
from tests.support.requests import main_texts

RULES = (
    {"when": {"last": "background jobs"}, "say": "The job is over."},
    {"when": {"last": "Start a job"}, "call": {"tool": "job", "arguments": {"action": "start", "command": "echo up"}}},
    {"when": {"last": "Hang"}, "shell": "sleep 600"},
    {"when": {"last": "Add one"}, "shell": "echo one >> list.txt; git init -q inner; echo x > inner/x"},
    {"when": {"last": "Add two"}, "shell": "echo two >> list.txt"},
    {"when": {"last": "Look"}, "shell": "ls -d inner/.git | tr a-z A-Z"},
    {"say": "Fine\x1b]0;title\x07."},
)


def until(replies, event):
    return next(reply for reply in replies if reply["event"] == event)


def start(name, text):
    replies = stream("chat.turn", {"name": name, "text": text}, timeout=120)
    next(replies)
    return replies


def test_a_chat_goes_on_through_failures_cancels_jobs_and_an_apply(user):
    repo = user.repo()
    with Provider(user.script(*RULES)) as provider, ending_detached_controller(user):
        assert user.json("chat", cwd=repo, stdin="Hello\n", code=2)["error"]["code"] == "no-model"
        # The controller is running by now, without the provider's key.
        user.env |= provider.env("openai-chat")
        chat = user.json("chat", "--model", "openai-chat:small", cwd=repo, stdin="Hello\n\n/help\nAdd one\n")
        assert [(turn["prompt"], turn["state"]) for turn in chat["turns"]] == [
            ("Hello", "succeeded"),
            ("Add one", "succeeded"),
        ]
        name = chat["session"]["name"]

        assert user.json("runs", "diff", name)["changedFiles"] == ["inner/x", "list.txt"]
        say(name, "Look")
        assert "INNER/.GIT" in main_texts(provider)[-1], "a diff must leave the live files alone"

        _provider_errors_fail_one_turn(provider, name)
        _turns_are_taken_in_order(provider, name)
        _turns_can_be_cancelled(name)
        _a_finished_job_starts_a_turn(name)

        user.terret("runs", "apply", name, cwd=repo)
        assert (repo / "list.txt").read_text() == "one\n"
        assert user.terret("chat", cwd=repo, stdin="Add two\n").stdout == "Fine.\n"
        assert "Hello" in main_texts(provider)[-1]
        user.json("chat", "--stop", cwd=repo)
        assert user.json("runs", "apply", name, cwd=repo)["changedFiles"] == ["list.txt"]
        assert (repo / "list.txt").read_text() == "one\ntwo\n"
    stored = b"".join(path.read_bytes() for path in user.terret_home.rglob("*") if path.is_file())
    assert provider.key.encode() not in stored


def _provider_errors_fail_one_turn(provider, name):
    provider.fail(401, "Bad key")
    assert say(name, "Hello again")["failure"]["category"] == "model"
    assert say(name, "Once more")["state"] == "succeeded"


def _turns_are_taken_in_order(provider, name):
    release = provider.hold()
    turns = [start(name, text) for text in ("Alpha", "Beta", "Gamma")]
    release.set()
    assert [until(turn, "end")["state"] for turn in reversed(turns)] == ["succeeded"] * 3
    seen = [[word for word in ("Alpha", "Beta", "Gamma") if word in text] for text in main_texts(provider)[-3:]]
    assert seen == [["Alpha"], ["Alpha", "Beta"], ["Alpha", "Beta", "Gamma"]]


def _turns_can_be_cancelled(name):
    until(turn := start(name, "Hang"), "tool")
    ask("chat.cancel", {"name": name})
    assert until(turn, "end")["state"] == "cancelled"
    until(turn := start(name, "Hang"), "tool")
    turn.close()
    assert say(name, "Still there?")["state"] == "succeeded"
    assert [turn["state"] for turn in ask("chat.transcript", {"name": name})["turns"][-3:-1]] == ["cancelled"] * 2


def _a_finished_job_starts_a_turn(name):
    next(events := stream("chat.watch", {"name": name}, timeout=120))
    say(name, "Start a job")
    until(events, "end")
    assert until(events, "turn")["origin"] == "jobs"
    assert until(events, "end")["result"] == "The job is over."
    events.close()
