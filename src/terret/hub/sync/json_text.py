"""Editing JSON with comments in place: all text outside the edited value stays as it is."""

import json
import re
from dataclasses import dataclass
from typing import Any

from terret.base.json_text import BadJsonError, parse_json, without_comments, without_trailing_commas

Steps = tuple[str | int, ...]

_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class _Child:
    name: str | int
    start: int
    """Of the key, if it has one."""
    value: int
    end: int


class JsonText:
    """Raises ValueError if the text is not a JSON object, with or without comments and trailing commas."""

    def __init__(self, text: str) -> None:
        self._load(text if text.strip() else "{}\n")
        indented = re.search(r'^([ \t]+)"', self._bare, re.MULTILINE)
        self._unit = indented[1] if indented else "  "

    def _load(self, text: str) -> None:
        self.text = text
        self._bare = without_comments(text)
        try:
            self.data: dict[str, Any] = parse_json(without_trailing_commas(self._bare), "It")
        except BadJsonError as error:
            raise ValueError(f"line {error.line} is not valid JSON: {error.problem}") from None
        if not isinstance(self.data, dict):
            raise ValueError("it does not hold an object")

    def has_comment(self, steps: Steps) -> bool:
        child = self._find(steps)
        span = slice(child.start, child.end) if steps else slice(None)
        return self.text[span] != self._bare[span]

    def put(self, steps: Steps, value: object) -> None:
        """Replaces the value, or adds it at the end of its parent, which must exist."""
        parent = self._find(steps[:-1])
        children = self._children(parent.value)
        inline = bool(children) and "\n" not in self.text[parent.value : children[0].start]
        if old := next((child for child in reversed(children) if child.name == steps[-1]), None):
            self._splice((old.value, old.end, self._dump(value, None if inline else self._indent(old.start))))
            return
        outer = self._indent(parent.value)
        indent = self._indent(children[0].start) if children else outer + self._unit
        label = f"{json.dumps(steps[-1], ensure_ascii=False)}: " if isinstance(steps[-1], str) else ""
        item = label + self._dump(value, None if inline else indent)
        if inline:
            self._splice((children[-1].end, children[-1].end, f", {item}"))
            return
        # After any comment that follows the last child, so that the comment stays beside it.
        at = len(self.text[: parent.end - 1].rstrip())
        closing = "" if "\n" in self.text[at : parent.end] else f"\n{outer}"
        trailing = bool(children) and "," in self._bare[children[-1].end : parent.end]
        comma = [(children[-1].end, children[-1].end, ",")] if children and not trailing else []
        self._splice(*comma, (at, at, f"\n{indent}{item}{',' * trailing}{closing}"))

    def delete(self, steps: Steps) -> None:
        parent, child = self._find(steps[:-1]), self._find(steps)
        children = self._children(parent.value)
        start = len(self.text[: child.start].rstrip())
        rest_of_line = self.text[child.end :].partition("\n")[0].strip(" \t\r,")
        if rest_of_line and "\n" in self.text[start : child.start]:
            start = child.start  # or the rest of this line could join a comment on the line above
        cuts = [(start, child.end, "")]
        after = self._bare[child.end : parent.end].lstrip()
        if after.startswith(","):
            comma = parent.end - len(after)
            cuts.append((comma, comma + 1, ""))
        elif len(children) > 1:
            comma = self._bare.rindex(",", 0, child.start)
            cuts.insert(0, (comma, comma + 1, ""))
        if (
            len(children) == 1
            and not (self.text[parent.value + 1 : start] + self.text[child.end : parent.end - 1]).strip()
        ):
            cuts = [(parent.value + 1, parent.end - 1, "")]
        self._splice(*cuts)

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        text = self.text
        for start, end, new in reversed(edits):
            text = text[:start] + new + text[end:]
        self._load(text)

    def _find(self, steps: Steps) -> _Child:
        top = self._bare.index("{")
        found = _Child("", top, top, self._bare.rindex("}") + 1)
        for step in steps:
            found = next(child for child in reversed(self._children(found.value)) if child.name == step)
        return found

    def _children(self, opening: int) -> list[_Child]:
        plain = without_trailing_commas(self._bare)
        children: list[_Child] = []
        end = opening + 1
        while plain[start := _skip(plain, end)] not in "]}":
            name, value = len(children), start
            if plain[opening] == "{":
                name, after_name = _DECODER.raw_decode(plain, start)
                value = _skip(plain, after_name)
            end = _DECODER.raw_decode(plain, value)[1]
            children.append(_Child(name, start, value, end))
        return children

    def _indent(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _dump(self, value: object, indent: str | None) -> str:
        text = json.dumps(value, ensure_ascii=False, indent=None if indent is None else self._unit)
        return text.replace("\n", f"\n{indent}")


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position
