"""Editing TOML in place, with its comments and layout kept."""

import re
import tomllib
from typing import Any

from terret.hub.sync.json_text import Steps


class TomlText:
    """An entry is written on one line. As a table, it would take in the comments that a person adds below it."""

    def __init__(self, text: str) -> None:
        self._load(text)

    def _load(self, text: str) -> None:
        self.data = tomllib.loads(text)
        self.text = text

    def has_comment(self, steps: Steps) -> bool:
        import tomlkit

        if not steps:
            return "#" in self.text
        document, parent = self._open(steps)
        own = tomlkit.dumps({"value": self._plain(steps)}).count("#") + "".join(map(str, steps)).count("#")
        del parent[steps[-1]]
        return self.text.count("#") - tomlkit.dumps(document).count("#") > own

    def put(self, steps: Steps, value: object) -> None:
        import tomlkit

        document, parent = self._open(steps)
        if isinstance(value, dict) and len(steps) == 1:
            parent[steps[0]] = {name: _inline(inner) for name, inner in value.items()}
        else:
            parent[steps[-1]] = _inline(value)
        self._plain(steps[:-1])[steps[-1]] = value
        self._accept(tomlkit.dumps(document))

    def delete(self, steps: Steps) -> None:
        import tomlkit

        document, parent = self._open(steps)
        del parent[steps[-1]]
        was_last = self.text.startswith(text := tomlkit.dumps(document))
        self._load(text.removesuffix("\n") if was_last and text.endswith("\n\n") else text)
        # The entry needed a `[table]` line. The `[table.name]` sections that remain do not.
        shorter = re.sub(rf"^\[{re.escape(str(steps[0]))}\]\n+(?=\[)", "", self.text, flags=re.MULTILINE)
        if tomllib.loads(shorter) == self.data:
            self.text = shorter

    def _accept(self, text: str) -> None:
        """Tables that are split or dotted can make tomlkit put a key in another table."""
        if tomllib.loads(text) != self.data:
            raise ValueError("its tables are laid out in a way that an edit would change")
        self.text = text

    def _open(self, steps: Steps) -> tuple[Any, Any]:
        import tomlkit

        parent: Any = tomlkit.parse(self.text)
        document = parent
        for step in steps[:-1]:
            parent = parent[step]
        return document, parent

    def _plain(self, steps: Steps) -> Any:
        value: Any = self.data
        for step in steps:
            value = value[step]
        return value


def _inline(value: object) -> object:
    import tomlkit

    if not isinstance(value, dict):
        return tomlkit.string(value, multiline=True) if isinstance(value, str) and "\n" in value else value
    table = tomlkit.inline_table()
    table.update({name: _inline(inner) for name, inner in value.items()})
    return table
