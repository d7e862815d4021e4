"""Small JSON files that carry a format version."""

import json
from pathlib import Path
from typing import Any

from terret.base.errors import TerretError, newer_format
from terret.base.files import write_atomic
from terret.base.json_text import parse_json
from terret.base.text import read_text

_MAX_RECORD_BYTES = 64 * 1024 * 1024


def read_record(path: Path, version: int) -> dict[str, Any]:
    """The record at `path` without its `version` key, or an empty one if there is no such file."""
    if not path.exists():
        return {}
    record = parse_json(
        read_text(path, _MAX_RECORD_BYTES), str(path), code="damaged-store", next="Correct or delete it."
    )
    if not isinstance(record, dict) or not isinstance(record.get("version"), int):
        raise TerretError("damaged-store", f"{path} has no format version.", "Correct or delete it.")
    if record.pop("version") > version:
        raise newer_format(path)
    return record


def bad_values(path: Path, keys: list[str]) -> TerretError:
    return TerretError("damaged-store", f"{path} has a bad value for {' or '.join(keys)}.", "Correct or delete it.")


def write_record(path: Path, version: int, record: dict[str, Any]) -> None:
    write_atomic(path, json.dumps({"version": version, **record}, indent=2) + "\n")
