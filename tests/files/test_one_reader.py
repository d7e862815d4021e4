"""No second reader creeps in beside base/text.py, base/json_text.py and base/yaml_text.py."""

import io
import re
import sys

import pytest

from terret.base.text import input_lines
from tests.support.user import PROJECT

SOURCE = PROJECT / "src/terret"

# What the module does, and the only modules or folders that may.
RULES = {
    r"yaml\.(?:\w*load\w*|compose\w*|parse|scan)\(": ("base/yaml_text.py",),
    r"sys\.stdin(?:\.buffer)?\.read|\bin sys\.stdin\b": ("base/text.py", "cli/hook.py"),
    # To edit a file and keep its mark, a module has to know of it.
    r"utf-8-sig|utf-16\b": (
        *("base/", "jobs/logtext.py", "hub/sync/shared_file.py", "runtimes/builtin/tools/files.py"),
        *("hub/checks/vendors.py", "skills/front_matter.py"),  # these warn of it
    ),
    # Where people's files are read, only Terret's own output and the answers of models are parsed directly.
    r"\A(?=base/|hub/|skills/|tasks/|language/|reviews/rules/|experiments/)(?s:.*)json\.loads?\(": (
        *("base/json_text.py", "experiments/trial.py", "experiments/evals/text_checks.py"),
    ),
    r"json\.loads\((?:\w+\.)*(?:read_text|decode_text|read_input)\(": ("runs/",),
}


@pytest.mark.parametrize("pattern", RULES, ids=["YAML", "standard input", "encodings", "JSON", "JSON files"])
def test_only_the_one_reader_decodes_and_parses(pattern):
    texts = {file.relative_to(SOURCE).as_posix(): file.read_text() for file in SOURCE.rglob("*.py")}
    found = [name for name, text in texts.items() if re.search(pattern, f"{name}\n{text}")]
    assert [name for name in found if not name.startswith(RULES[pattern])] == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_piped_messages_are_read_line_by_line(monkeypatch, encoding):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("café\r\n\r\n上\r\nend".encode(encoding))))
    assert list(input_lines()) == ["café", "", "上", "end"]
