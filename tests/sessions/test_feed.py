"""What a client that comes and goes is told of a session's turns."""

import pytest

from terret.base.errors import TerretError
from terret.runs.events import Event
from terret.runs.receipt import timestamp
from terret.runs.sessions.feed import Feed
from terret.runs.sessions.inbox import Activity, Inbox
from terret.runs.sessions.sending import send_once
from terret.runs.sessions.transcript import add_exchange, clear_transcript

SECRET = "sk-0123456789abcdefghijklmnop"


def session():
    feed, inbox = Feed("one"), Inbox("one", Activity())
    inbox.record = lambda turn, event: feed.record(turn, event, [SECRET])
    return feed, inbox


def answer(inbox, result):
    turn = inbox.current or inbox.take()
    exchange = {"id": turn.id, "at": timestamp(), "origin": "user", "prompt": turn.text, "result": result}
    add_exchange("one", exchange | {"state": "succeeded"})
    inbox.finish("succeeded", result, None)


def told(feed, after=""):
    events = []
    feed.follow(after, events.append)()
    return [event.data["turn"] for event in events if event.kind == "turn"]


def test_a_late_follower_gets_the_turn_so_far_and_then_only_what_follows():
    feed, inbox = session()
    send_once(feed, inbox, "first-id", f"My key is {SECRET}")
    inbox.take()
    for piece in ("Let ", "me look."):
        inbox.publish(Event("text", {"text": piece}))
    for status in ("pending", "completed"):
        inbox.publish(Event("tool", {"id": "t", "title": "ls", "kind": "execute", "status": status}))
    inbox.publish(Event("text", {"text": "All "}))
    events = []
    unfollow = feed.follow(timestamp(), events.append)
    inbox.publish(Event("text", {"text": "fine."}))
    unfollow()
    answer(inbox, "All fine.")

    turn, synced, more = (event.data for event in events)
    assert [part.get("text") or part["status"] for part in turn["turn"]["parts"]] == [
        "Let me look.",
        "completed",
        "All ",
    ]
    assert SECRET not in turn["turn"]["prompt"]
    assert synced["open"] == ["first-id"]
    assert more == {"turn": "first-id", "index": 2, "text": "fine."}
    assert told(feed, synced["at"])[0]["parts"][2]["text"] == "All fine."
    assert told(feed, "9999") == []


def test_an_id_is_taken_once_even_by_the_next_controller():
    feed, inbox = session()
    for turn_id in ("answered", "answered", "cut-short"):
        send_once(feed, inbox, turn_id, "Hello")
    answer(inbox, "Hi.")
    assert (inbox.take().id, inbox.take()) == ("cut-short", None)

    feed, inbox = session()
    assert send_once(feed, inbox, "answered", "Hello")["result"] == "Hi."
    assert send_once(feed, None, "cut-short", "Hello")["state"] == "cancelled"
    assert inbox.take() is None
    with pytest.raises(TerretError, match="empty"):
        send_once(feed, inbox, "refused-id", " ")
    assert send_once(feed, inbox, "refused-id", "Hello")["state"] == "queued"


def test_the_next_controller_tells_a_turn_whole_unless_it_was_very_long():
    feed, inbox = session()
    failure = {"category": "model", "message": "It said no.", "next": "Ask again."}
    for pieces in ((SECRET[:9], SECRET[9:]), ("word " * 30_000,)):
        inbox.send("Hello", lambda _: None)
        turn = inbox.take()
        for piece in pieces:
            inbox.publish(Event("text", {"text": piece}))
        exchange = {"id": turn.id, "at": timestamp(), "origin": "user", "prompt": "Hello", "result": ""}
        add_exchange("one", exchange | {"state": "failed", "failure": failure, "parts": feed.parts_of(turn, [SECRET])})
        inbox.finish("failed", "", None)

    short, long = told(session()[0])
    assert [(part["type"], SECRET in part["text"]) for part in short["parts"]] == [("text", False)]
    assert (short["failure"], long["failure"], long["parts"]) == (failure, failure, None)


def test_what_is_held_is_bounded_and_goes_with_the_conversation():
    feed, inbox = session()
    for number in range(25):
        inbox.send(str(number), lambda _: None)
        answer(inbox, "Fine.")
    inbox.send("Flood", lambda _: None)
    inbox.take()
    for _ in range(30):
        inbox.publish(Event("text", {"text": "x" * 10_000}))
    *ended, flood = told(feed)
    assert [turn["prompt"] for turn in ended] == [str(number) for number in range(25)]
    assert [turn["parts"] for turn in ended] == [None] * 5 + [[]] * 20
    assert [(part["type"], len(part["text"]) > 200_000) for part in flood["parts"]] == [
        ("text", False),
        ("notice", False),
    ]
    clear_transcript("one")
    assert [turn["prompt"] for turn in told(feed)] == ["Flood"]
