import html
import json

import pytest

from terret.gateway.apis import APIS
from terret.gateway.evidence import WatchedSkill
from tests.gateway.support import serving, through

BODY = '# Réview\n\n1. Check "a" < b.\n\t- then\\stop\n'
SKILLS = [WatchedSkill(name, BODY + name, f"Use <{name}> & win") for name in ("one", "two", "three", "four")]


@pytest.mark.parametrize("api", APIS)
def test_each_state_is_what_the_model_was_sent(provider, api):
    one, two, three, four = SKILLS
    first = f"{one.body} {two.description} {html.escape(three.description)} {four.body[:-2]}"
    with through(provider, api, skills=[*SKILLS, WatchedSkill("empty", " ")]) as served:
        served.ask(text=four.body, main=False)
        served.ask(text=four.body, model="another")
        provider.fail(429)
        served.ask(text=four.body)
        assert set(served.evidence.skills.values()) == {"unseen"}
        served.ask(text=first)
        assert served.evidence.skills["two"] == "offered"
        served.ask(text=first + two.body)
        served.ask(text="Compacted")
    states = {"one": "inlined", "two": "loaded", "three": "offered", "four": "unseen", "empty": "unseen"}
    assert served.evidence.skills == states


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: "  " + text.replace("\n", "\r\n    "),
        lambda text: "".join(f"{n:6}\t{line}\n" for n, line in enumerate(text.split("\n"), 1)),
        lambda text: "".join(f"{n}: {line}\n" for n, line in enumerate(text.split("\n"), 1)),
        lambda text: json.dumps({"output": text}),
    ],
)
def test_a_body_is_seen_through_a_tools_wrapping(user, wrap):
    with serving(user.steps(), skills=SKILLS) as served:
        served.ask()
        served.ask(text=wrap(SKILLS[0].body))
    assert served.evidence.skills["one"] == "loaded"
