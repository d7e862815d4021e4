"""A suite's file as it is written, and the other files that it names."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from terret.base.errors import TerretError
from terret.base.text import read_text
from terret.experiments.formats import Form, Seconds, Text, inside, read_document

REFERENCE = "file://"
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]

_CODE = (".js", ".cjs", ".mjs", ".ts", ".py", ".rb")
_DATA = (".json", ".yaml", ".yml")


class AssertionForm(Form):
    type: Text
    value: Any = None
    threshold: Amount | None = None
    weight: Amount = 1
    metric: str = ""
    file: Text | None = None
    members: list[Any] = Field([], alias="assert")


class CaseForm(Form):
    description: str = ""
    vars: dict[str, Any] | Text = Field(default_factory=dict)
    asserts: list[Any] = Field([], alias="assert")
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    fixture: Text | None = None
    metadata: Any = None


class EvalFile(Form):
    schema_version: Literal["terret.eval.v1"] = "terret.eval.v1"
    description: str = ""
    prompts: Any = "{{prompt}}"
    providers: Any = None
    default_test: dict[str, Any] | Text = Field(default_factory=dict)
    tests: Any
    skills: list[Text] = Field(default_factory=list)
    timeout: Seconds | None = None


def bad_suite(message: str, advice: str = "Correct it; see docs/suites.md.") -> TerretError:
    return TerretError("bad-suite", message, advice)


@dataclass
class References:
    """Reads `file://` references, which start from the suite's folder and stay in it."""

    suite: Path
    seen: set[Path] = field(default_factory=set)

    def paths(self, reference: str) -> list[Path]:
        written = reference.removeprefix(REFERENCE)
        first, star, _ = written.partition("*")
        if not star:
            return [inside(self.suite, written, REFERENCE)]
        inside(self.suite, first.rpartition("/")[0] + "/" if "/" in first else ".", REFERENCE)
        folder = self.suite.parent
        try:
            names = sorted(path.relative_to(folder).as_posix() for path in folder.glob(written))
        except ValueError:
            names = []
        if not names:
            raise TerretError("missing-file", f"{reference} matches no file.", f"Paths start from {folder}.")
        return [inside(self.suite, name, REFERENCE) for name in names]

    def read(self, path: Path, *, as_data: bool = True) -> Any:
        self.seen.add(path)
        return read_document(path) if as_data and path.suffix in _DATA else read_text(path)

    def value(self, value: Any, *, as_data: bool = True) -> Any:
        """The value itself, unless it is a reference."""
        if not isinstance(value, str) or not value.startswith(REFERENCE):
            return value
        refuse_code(value)
        content = self.read(inside(self.suite, value.removeprefix(REFERENCE), REFERENCE), as_data=as_data)
        return content.strip() if isinstance(content, str) else content


def refuse_code(reference: str) -> None:
    if reference.removeprefix(REFERENCE).partition(":")[0].endswith(_CODE):
        raise bad_suite(f"{reference} is code, which promptfoo would run and Terret does not.", "Write the value out.")
