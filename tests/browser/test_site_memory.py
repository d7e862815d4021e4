import json

import pytest
from click.testing import CliRunner

from terret.base.errors import TerretError
from terret.browser.sites import memory
from terret.cli.browser_memory import command

ALIKE = ["https://a.test", "http://a.test", "https://a.test:8443", "https://a.test_8443", "https://a.test."]


def notes(origin):
    return {note["key"]: note["text"] for note in memory.read_memory(origin)["notes"]}


def test_origins_that_look_alike_have_memories_of_their_own_and_are_cleared_alone():
    def terret(*words):
        return json.loads(CliRunner().invoke(command, [*words, "--json"], catch_exceptions=False).stdout)

    for origin in ALIKE:
        memory.write_note(origin, "who", origin)
    memory.write_note("HTTPS://A.test:443/path", "more", "x")
    assert terret("clear", "https://a.test/", "more") == {"origin": "https://a.test", "removed": 1}
    assert [notes(origin) for origin in ALIKE] == [{"who": origin} for origin in ALIKE]
    terret("clear", ALIKE[0])
    assert {one["origin"] for one in terret("list")["sites"]} == set(ALIKE[1:])
    assert terret("show", ALIKE[1])["notes"][0]["text"] == ALIKE[1]
    for no_origin in ("null", "", "file:///memory", "../memory/agent"):
        with pytest.raises(TerretError, match="not an http"):
            memory.read_memory(no_origin)


def test_what_does_not_fit_is_refused_and_nothing_is_lost(monkeypatch):
    monkeypatch.setattr(memory, "MAX_KEYS", 2)
    monkeypatch.setattr(memory, "MAX_ORIGINS", 2)
    for origin, key in [(ALIKE[0], "a"), (ALIKE[0], "b"), (ALIKE[1], "a")]:
        memory.write_note(origin, key, "kept")
    for origin, key, text in [(ALIKE[0], "a", "é" * 9000), (ALIKE[0], "c", "x"), (ALIKE[2], "a", "x")]:
        with pytest.raises(TerretError) as refused:
            memory.write_note(origin, key, text)
        assert refused.value.code == "memory-full"
    assert [notes(origin) for origin in ALIKE[:3]] == [{"a": "kept", "b": "kept"}, {"a": "kept"}, {}]
