"""Checking a default when it is stored, so that a mistake shows then and not at the next run."""

from pathlib import Path

from terret.base.errors import RunError
from terret.base.settings import Value
from terret.gateway.models import resolve_model
from terret.runtimes.catalogue import catalogue_entry


def checked_default(key: str, value: Value, folder: Path) -> Value:
    """Returns the value to store. A script's path becomes absolute, so that it holds in every folder."""
    if key == "runtime":
        catalogue_entry(str(value))
    if key == "model":
        try:
            return resolve_model(str(value), {}, folder).spec
        except RunError:
            return value  # its key is needed only when it runs
    return value
