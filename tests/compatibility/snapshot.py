"""The promised facts, one to a line. `python -m tests.compatibility.snapshot` adds new ones, and removes none."""

import contextlib
import tempfile
from pathlib import Path

from tests.compatibility import browser_journey, journey
from tests.compatibility.surface import all_commands, surface
from tests.support.user import User

SURFACE, KEYS = (Path(__file__).with_name(name) for name in ("surface.txt", "json-keys.txt"))


def compare(file, facts):
    promised = set(file.read_text().splitlines())
    assert sorted(promised - set(facts)) == [], "These were promised. Programs that rely on them would break."
    assert sorted(set(facts) - promised) == [], f"These would be new promises. If you mean them, see {__name__}."


def printed_keys(user):
    """`COMMAND: KEY.KEY[].KEY` for all that the journey's commands print."""
    terret = journey.Journey(user)
    for command in journey.store(terret):
        terret(*command, code=None)
    journey.finish(terret)
    journey.type_the_rest(terret)
    for command in browser_journey.store(terret):
        terret(*command)
    browser_journey.finish(terret)
    browser_journey.type_the_rest(terret)
    paths = sorted((path for path, _ in all_commands()), key=len, reverse=True)
    facts = set()
    for arguments, document in terret.printed:
        name = " ".join(next(path for path in paths if tuple(arguments[: len(path)]) == path))
        facts |= set(_keys(document, f"{name}: "))
    return facts


def _keys(value, path):
    if isinstance(value, dict) and str(value.get("schemaVersion")).startswith("terret.receipt"):
        yield f"{path}(a receipt)"
        path = "(a receipt): "
    for name, inner in value.items() if isinstance(value, dict) else ():
        if not name.endswith("/"):  # a folder's name is data
            yield f"{path}.{name}"
            yield from _keys(inner, f"{path}.{name}")
    for inner in value if isinstance(value, list) else ():
        yield from _keys(inner, f"{path}[]")


def _add(file, facts):
    with contextlib.suppress(FileNotFoundError):
        facts = {*facts, *file.read_text().splitlines()}
    file.write_text("".join(f"{fact}\n" for fact in sorted(facts)))


if __name__ == "__main__":
    _add(SURFACE, surface())
    with tempfile.TemporaryDirectory() as folder:
        _add(KEYS, printed_keys(User(Path(folder))))
