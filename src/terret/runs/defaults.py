"""Checking a default when it is stored, so that a mistake shows then and not at the next run."""

from pathlib import Path

from terret.base.settings import Value
from terret.control.registry import find_runtime
from terret.gateway.models import resolve_model


def checked_default(key: str, value: Value, folder: Path) -> Value:
    """Returns the value to store. A script's path becomes absolute, so that it holds in every folder."""
    if key == "runtime":
        find_runtime(str(value))
    if key == "model":
        return resolve_model(str(value), {}, folder).spec
    return value
