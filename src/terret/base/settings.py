"""The user's defaults. A project's own are kept in the Terret home too, so a clone cannot set them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from terret.base.errors import TerretError
from terret.base.locations import home_folder, terret_home
from terret.base.locks import locked
from terret.base.records import bad_values, read_record, write_record

Value = str | int | list[str]

KEYS: dict[str, type[Value]] = {
    "model": str,
    "runtime": str,
    "verify": str,
    "sandbox.include": list,
    "sandbox.memory": int,
    "sandbox.processes": int,
}
_FILE = "settings.json"
_VERSION = 1


def load_settings(project: Path | None) -> dict[str, Value]:
    """The settings in force: the project's, over the user's."""
    record = _read(project)
    settings: dict[str, Value] = record.get("user", {}) | record.get("projects", {}).get(str(project), {})
    if wrong := [key for key, value in settings.items() if not isinstance(value, KEYS.get(key, object))]:
        raise bad_values(terret_home() / _FILE, wrong)
    return settings


def check_key(key: str) -> None:
    if key not in KEYS:
        raise TerretError("unknown-setting", f"There is no setting {key!r}.", f"Use one of: {', '.join(KEYS)}.")


def parse_value(key: str, words: Sequence[str]) -> Value:
    check_key(key)
    if KEYS[key] is list:
        return list(words)
    if len(words) != 1 or not words[0].strip():
        raise TerretError("bad-setting", f"{key} takes one value.", "Quote a value that contains spaces.")
    if KEYS[key] is str:
        return words[0]
    if not words[0].isdecimal() or int(words[0]) < 1:
        raise TerretError("bad-setting", f"{key} takes a whole number above zero.", "See `terret config -h`.")
    return int(words[0])


def store_setting(key: str, value: Value | None, project: Path | None) -> None:
    """Sets a value for one project, or for the user if `project` is None. None as the value unsets it."""
    check_key(key)
    home = home_folder()
    with locked(home / "settings.lock"):
        record = _read(project)
        scope = (
            record.setdefault("projects", {}).setdefault(str(project), {}) if project else record.setdefault("user", {})
        )
        if value is None:
            scope.pop(key, None)
        else:
            scope[key] = value
        write_record(home / _FILE, _VERSION, record)


def _read(project: Path | None) -> dict[str, Any]:
    record = read_record(path := terret_home() / _FILE, _VERSION)
    user, projects = record.get("user", {}), record.get("projects", {})
    if not (isinstance(user, dict) and isinstance(projects, dict) and isinstance(projects.get(str(project), {}), dict)):
        raise bad_values(path, ["user", "projects"])
    return record
