"""Editing the marked blocks of a Markdown file in place: all text outside them stays as it is."""

import re
from typing import Any

from terret.hub.sync.json_text import Steps

_BLOCK = re.compile(r"^<!-- terret sync: (\w+) -->\n(.*?)^<!-- terret sync: end -->(?:\n|\Z)", re.MULTILINE | re.DOTALL)


def without_blocks(text: str) -> str:
    """What a person wrote in a Markdown file."""
    return _BLOCK.sub("", text)


class BlocksText:
    def __init__(self, text: str) -> None:
        self._load(text)
        if re.search(r"^<!-- terret sync: \w+ -->", without_blocks(text), re.MULTILINE):
            raise ValueError("a `<!-- terret sync` line has lost its partner")

    def _load(self, text: str) -> None:
        self.text = text
        self.data: dict[str, Any] = {block[1]: block[2] for block in _BLOCK.finditer(text)}

    def has_comment(self, steps: Steps) -> bool:
        return not steps and bool(without_blocks(self.text).strip())

    def put(self, steps: Steps, value: object) -> None:
        new = f"<!-- terret sync: {steps[0]} -->\n{value}<!-- terret sync: end -->\n"
        if old := self._find(steps):
            self._load(self.text[: old.start()] + new + self.text[old.end() :])
        else:
            self._load(f"{self.text}\n{new}" if self.text else new)

    def delete(self, steps: Steps) -> None:
        if old := self._find(steps):
            before, after = self.text[: old.start()], self.text[old.end() :]
            self._load(before + after if after else before.removesuffix("\n"))

    def _find(self, steps: Steps) -> re.Match[str] | None:
        return next((block for block in reversed(list(_BLOCK.finditer(self.text))) if block[1] == steps[0]), None)
