"""Noticing which skills reached the model."""

import contextlib
import html
import json
import re
from collections.abc import Iterator, Sequence

from terret.gateway.evidence import SkillState, WatchedSkill
from terret.gateway.shapes import Json, strings

_LINE_NUMBER = re.compile(r"^ *\d+(?:[\t→|:]|\. )", re.MULTILINE)


class Sightings:
    def __init__(self, skills: Sequence[WatchedSkill]) -> None:
        self.states: dict[str, SkillState] = {skill.name: "unseen" for skill in skills}
        self._texts = {skill.name: (_squeeze(skill.body), _squeeze(skill.description)) for skill in skills}

    def look(self, body: Json, first: bool) -> None:
        """Searches a main request that the model accepted."""
        wanted = [name for name, state in self.states.items() if first or state in ("unseen", "offered")]
        if not wanted:
            return
        seen = "\0".join(_squeeze(form) for text in strings(body) for form in _readings(text))
        for name in wanted:
            skill_body, description = self._texts[name]
            if skill_body and skill_body in seen:
                self.states[name] = "inlined" if first else "loaded"
            elif description and self.states[name] == "unseen" and description in seen:
                self.states[name] = "offered"


def _squeeze(text: str) -> str:
    return "".join(text.split())


def _readings(text: str) -> Iterator[str]:
    """A string, and what it says without the wrapping that agents add: line numbers, XML entities or JSON."""
    texts = [text]
    if text.startswith(("{", "[")):
        with contextlib.suppress(ValueError, RecursionError):
            texts += strings(json.loads(text))
    for one in texts:
        yield one
        if (plain := _LINE_NUMBER.sub("", one)) != one:
            yield plain
        if "&" in one:
            with contextlib.suppress(ValueError):  # a numeric entity with thousands of digits
                yield html.unescape(one)
