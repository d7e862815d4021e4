"""The files that describe a comparison, as they are written."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, ValidationError
from pydantic.alias_generators import to_camel

from terret.base.errors import TerretError
from terret.base.json_text import BadJsonError, parse_json
from terret.base.text import read_text
from terret.base.yaml_text import parse_yaml

MANIFEST, SUITE = "harness-compare.v1", "terret.suite.v1"
DEFAULT_PAIRS, MAX_PAIRS = 20, 10_000

Text = Annotated[str, Field(pattern=r"^[^\x00]*[^\x00\s][^\x00]*$")]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Form(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", strict=True, frozen=True, defer_build=True)


class ReadmeContract(Form):
    required_headings: list[Text]
    public_api: list[Text]
    required_code_tokens: list[Text]
    required_any_code_tokens: list[Annotated[list[Text], Field(min_length=1)]] = []
    forbidden_claims: list[Text] = []
    example_languages: list[Text] = Field(min_length=1)
    forbid_remote_links: bool = False


class ReadmeForm(Form):
    kind: Literal["readme-package-v1"]
    contract: Text


class CommandForm(Form):
    kind: Literal["command"] = "command"
    command: Text
    files: Text | None = None
    from_solution: list[Text] = []
    protected: list[Text] = []
    scored: bool = False
    fail_codes: list[Annotated[int, Field(ge=1, le=255)]] | None = None
    timeout: Seconds | None = None


GraderForm = Annotated[
    Annotated[ReadmeForm, Tag("readme-package-v1")] | Annotated[CommandForm, Tag("command")],
    Discriminator(
        lambda value: str(value.get("kind", "command")) if isinstance(value, dict) else getattr(value, "kind", None),
        custom_error_type="grader",
        custom_error_message="Its kind must be command or readme-package-v1",
    ),
]


class SuiteTask(Form):
    id: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$")
    prompt: Text
    fixture: Text | None = None
    commit: Text | None = None
    solution: Text | None = None
    expected_files: list[Text] = []
    grader: GraderForm


class SuiteFile(Form):
    schema_version: Literal["terret.suite.v1"]
    timeout: Seconds | None = None
    tasks: list[SuiteTask] = Field(min_length=1, max_length=MAX_PAIRS)


class VariantForm(Form):
    harness: Text | None = None
    deployment: Text | None = None
    runtime: Text | None = None
    model: Text | None = None


class Variants(Form):
    baseline: Text | VariantForm
    candidate: Text | VariantForm


class ManifestTask(Form):
    fixture: Text
    prompt: Text
    expected_files: list[Text] = []
    grader: GraderForm


class RuntimeForm(Form):
    host: Text | None = None
    model: Text | None = None
    tools: list[Text] | None = None
    allowed_tools: list[Text] = []
    disallowed_tools: list[Text] = []
    permission_mode: Literal["default"] = "default"
    max_turns: int | None = Field(default=None, ge=1)
    timeout_ms: int | None = Field(default=None, ge=1, le=10**12)
    network: Literal["deny"] = "deny"
    enable_file_checkpointing: bool = True


class TrialsForm(Form):
    count: int = Field(default=DEFAULT_PAIRS, ge=1, le=MAX_PAIRS)
    seed: int = Field(default=0, ge=0)
    order: Literal["randomized"] = "randomized"


class ManifestFile(Form):
    schema_version: Literal["harness-compare.v1"]
    harness: Text | None = None
    variants: Variants
    task: ManifestTask
    runtime: RuntimeForm = Field(default_factory=RuntimeForm)
    trials: TrialsForm = Field(default_factory=TrialsForm)


AnyForm = TypeVar("AnyForm", bound=Form)


def read_document(path: Path) -> Any:
    text = read_text(path)
    try:
        return parse_json(text, str(path), code="bad-manifest")
    except BadJsonError:
        if path.suffix == ".json":
            raise
    return parse_yaml(text, str(path))


def validate(form: type[AnyForm], document: Any, name: object) -> AnyForm:
    try:
        return form.model_validate(document)
    except ValidationError as error:
        faults = [f"{_place(fault['loc'])}: {_problem(fault['type'], fault['msg'])}" for fault in error.errors()[:10]]
        raise TerretError(
            "bad-manifest", "\n  ".join([f"{name} cannot be used:", *faults]), "Correct it; see docs/compare.md."
        ) from None


def _place(steps: tuple[int | str, ...]) -> str:
    """Pydantic also lists which member of a union it tried."""
    after_union = {number + 1 for number, step in enumerate(steps) if step in ("grader", "baseline", "candidate")}
    return ".".join(str(step) for number, step in enumerate(steps) if number not in after_union) or "its top"


def _problem(kind: str, message: str) -> str:
    own = {"extra_forbidden": "Unknown key", "model_type": "Input should be a mapping"}
    return "It is blank, or holds a NUL" if "\\x00" in message else own.get(kind, message)


def inside(file: Path, written: str, key: str) -> Path:
    """The real path of what `file` names, which exists and is in the folder of `file`."""
    folder = file.parent.resolve()
    path = Path(os.path.realpath(folder / relative(written, key)))
    if not path.is_relative_to(folder):
        raise TerretError("outside-folder", f"{key}: {written} links out of {folder}.", "Replace the link with a copy.")
    if not os.path.exists(path):
        raise TerretError("missing-file", f"{key}: {path} does not exist.", f"Paths start from the folder of {file}.")
    return path


def folder_inside(file: Path, written: str, key: str) -> Path:
    if not (path := inside(file, written, key)).is_dir():
        raise TerretError("bad-manifest", f"{key}: {written} is not a folder.", "Name a folder.")
    return path


def relative(written: str, key: str) -> str:
    if written.startswith(("/", "~")) or "\\" in written or ".." in written.split("/") or written[1:3] == ":/":
        advice = "Write a relative path with `/` and without `..`."
        raise TerretError("outside-folder", f"{key}: {written} leaves its folder.", advice)
    return os.path.normpath(written)
