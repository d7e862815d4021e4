"""The suite's file. Tasks are only ever appended, so a person's edits and comments stay."""

from pathlib import Path
from typing import Any

import yaml

from terret.base.errors import TerretError
from terret.base.files import write_atomic
from terret.base.text import read_text
from terret.base.yaml_text import parse_yaml
from terret.experiments.formats import SUITE, SuiteFile, validate
from terret.experiments.history.vetting import Found

_HEAD = f"# Read the prompts before you rely on them. Use it with `terret compare`.\nschemaVersion: {SUITE}\ntasks:\n"
_LOAD_ERROR = "# Red only by an import or build error. Say in the prompt which new names the tests use.\n"


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def solutions_in(file: Path) -> list[str]:
    """Also makes sure that the file can be appended to, before any time is spent."""
    if not file.parent.is_dir() or file.suffix == ".json":
        raise TerretError(
            "usage", f"{file} cannot be written as YAML.", "Give --out a .yaml file in a folder that exists."
        )
    if not file.exists():
        return []
    tasks = validate(SuiteFile, parse_yaml(read_text(file), str(file)), file).tasks
    _extended(file, "- {}\n")
    return [task.solution for task in tasks if task.solution]


def append_task(file: Path, found: Found) -> None:
    task = found.task.model_dump(by_alias=True, exclude_defaults=True)
    entry = yaml.dump([task], Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=118)
    write_atomic(file, _extended(file, _LOAD_ERROR * found.load_error + entry))


def _extended(file: Path, entry: str) -> str:
    text = read_text(file).removesuffix("\n") + "\n" if file.exists() else _HEAD
    try:
        if parse_yaml(text + entry, str(file))["tasks"][-1] == parse_yaml(entry, str(file))[0]:
            return text + entry
    except (TerretError, LookupError, TypeError):
        pass
    message = f"Tasks cannot be added to {file}: it must end with `tasks`, whose entries are not indented."
    raise TerretError("bad-manifest", message, "Give --out another file.")
