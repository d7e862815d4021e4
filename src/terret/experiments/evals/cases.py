"""From a suite's file to its cases: one for each prompt, test and choice of variables."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from terret.base.errors import TerretError
from terret.base.json_text import BadJsonError, parse_json, refuse_list
from terret.experiments.evals.assertions import Assertions, load_assertions
from terret.experiments.evals.forms import REFERENCE, CaseForm, EvalFile, References, bad_suite, refuse_code
from terret.experiments.evals.templates import as_text, render
from terret.experiments.formats import folder_inside, validate

_MAX_CASES = 10_000


@dataclass(frozen=True)
class Case:
    name: str
    prompt: str
    assertions: Assertions
    fixture: Path | None


def load_cases(form: EvalFile, references: References) -> list[Case]:
    prompts = [prompt for entry in _listed(form.prompts) for prompt in _prompts(entry, references)]
    default = validate(CaseForm, references.value(form.default_test), "defaultTest")
    written = [test for entry in _listed(form.tests) for test in _tests(entry, references)]
    cases: list[Case] = []
    for number, entry in enumerate(written, 1):
        try:
            test = validate(CaseForm, entry, "It")
            cases += _cases(test.description or f"test {number}", test, default, prompts, references)
        except TerretError as error:
            raise TerretError(error.code, f"Test {number} of {references.suite}: {error.message}", error.next) from None
        _refuse_too_many(len(cases))
    if not cases:
        raise bad_suite(f"{references.suite} has no tests, or no prompts.")
    return cases


def _cases(name: str, test: CaseForm, default: CaseForm, prompts: list[str], references: References) -> Iterator[Case]:
    written = test.fixture or default.fixture
    fixture = folder_inside(references.suite, written, "fixture") if written else None
    threshold = default.threshold if test.threshold is None else test.threshold
    given = _variables(default, references) | _variables(test, references)
    choices = {
        key: value for key, value in given.items() if value and isinstance(value, list) and type(value[0]) is str
    }
    _refuse_too_many(math.prod(map(len, choices.values())) * len(prompts))
    for chosen in itertools.product(*choices.values()):
        raw = given | dict(zip(choices, chosen, strict=True))
        variables = {key: _variable(value, references) for key, value in raw.items()}
        variables |= {key: render(value, variables) for key, value in raw.items() if variables[key] is value}
        assertions = load_assertions([*default.asserts, *test.asserts], threshold, variables, references)
        for number, template in enumerate(prompts, 1):
            if not (prompt := render(template, variables)).strip():
                raise bad_suite("Its prompt is empty.")
            remarks = [*(str(each)[:30] for each in chosen), *[f"prompt {number}"] * (len(prompts) > 1)]
            yield Case(f"{name} ({', '.join(remarks)})" if remarks else name, prompt, assertions, fixture)


def _refuse_too_many(count: int) -> None:
    if count > _MAX_CASES:
        raise bad_suite(f"It comes to more than {_MAX_CASES:,} runs.", "A list in `vars` makes one run for each item.")


def _variables(test: CaseForm, references: References) -> dict[str, Any]:
    if not isinstance(variables := references.value(test.vars), dict):
        raise bad_suite("`vars` must be a mapping, or a file:// reference to one.")
    return {str(key): value for key, value in variables.items()}


def _variable(value: Any, references: References) -> Any:
    return references.value(value, as_data=False)


def _prompts(entry: Any, references: References) -> Iterator[str]:
    text = (
        entry.get("raw", entry.get("id")) if isinstance(entry, dict) and set(entry) <= {"raw", "id", "label"} else entry
    )
    if not isinstance(text, str) or text.startswith("exec:"):
        raise bad_suite(f"The prompt {as_text(entry)[:80]} is neither a text nor a file:// reference.")
    if not text.startswith(REFERENCE):
        yield text
        return
    refuse_code(text)
    for path in references.paths(text):
        if path.suffix in (".json", ".jsonl", ".yaml", ".yml", ".csv"):
            raise bad_suite(f"{path} holds chat messages or a table, and an agent takes one text.", "Use .txt or .md.")
        content = references.read(path)
        parts = re.split(r"(?m)^---[ \t]*$", content) if path.suffix == ".txt" else [content]
        yield from filter(None, map(str.strip, parts))


def _tests(entry: Any, references: References) -> Iterator[Any]:
    if not isinstance(entry, str):
        yield entry
        return
    if not entry.partition("*")[2] and not entry.endswith((".yaml", ".yml", ".json", ".jsonl")):
        raise bad_suite(f"Tests cannot be read from {entry[:80]}.", "Put them in a YAML, JSON or JSON Lines file.")
    for path in references.paths(entry):
        content = references.read(path)
        yield from _json_lines(content, str(path)) if path.suffix == ".jsonl" else _listed(content)


def _json_lines(text: str, name: str) -> Iterator[Any]:
    refuse_list(text, name, "bad-suite")
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield parse_json(line, name)
        except BadJsonError as error:
            raise bad_suite(f"{name}:{number} is not JSON: {error.problem}.") from None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
