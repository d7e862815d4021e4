"""A scripted model in a cluster: `script:CONFIGMAP/KEY`, or a file that a user sent. Never one of the gateway's own."""

import os
import re
from pathlib import Path

from terret.base.errors import RunError
from terret.base.files import write_atomic
from terret.base.locations import home_folder, terret_home
from terret.runs.supplies.objects import read_config_map

SCRIPT = re.compile(r"script:([a-z0-9][a-z0-9.-]*)/([A-Za-z0-9_-][A-Za-z0-9_.-]*)")
ADVICE = "Put the script into a ConfigMap, and write script:CONFIGMAP/KEY."


def scripts_folder() -> Path:
    return home_folder("scripts")


def supplied_model(model: str | None) -> str | None:
    """The model as the pipeline names it. A ConfigMap's script is copied to where that name leads."""
    if not model or not model.startswith("script:"):
        return model
    path = model.removeprefix("script:")
    if os.path.isabs(path) and Path(os.path.realpath(os.path.abspath(path))).is_relative_to(terret_home() / "uploads"):
        return model
    if not (found := SCRIPT.fullmatch(model.replace(f"script:{scripts_folder()}/", "script:"))):
        raise RunError("policy-denied", f"{model} would be a file of the gateway.", ADVICE)
    name, key = found.groups()
    if (text := (read_config_map(name) or {}).get(key)) is None:
        advice = f"Create it: `kubectl create configmap {name} --from-file={key}`."
        raise RunError("model", f"The model's script is missing: there is no ConfigMap {name} with {key}.", advice)
    write_atomic(file := home_folder("scripts", name) / key, text)
    return f"script:{file}"
