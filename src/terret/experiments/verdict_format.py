"""The shape of `verdict.json`, for readers. A verdict may have come from anywhere, so nothing in it is assumed."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from terret.base.errors import TerretError
from terret.base.json_text import parse_json
from terret.experiments.compare import SCHEMA_VERSION, VERDICT
from terret.experiments.decision import Status

AFRESH = "Run the same `terret compare` again to write it anew, or delete the folder."
Count = Annotated[int, Field(ge=0, le=2**53)]
Amount = Annotated[float, Field(ge=0)]
Points = Annotated[float, Field(ge=-100, le=100)]


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, strict=True, allow_inf_nan=False, defer_build=True)


class _Check(_Part):
    id: str
    passed: bool
    detail: str


class _Trial(_Part):
    pair: Count
    task: str
    variant: Literal["baseline", "candidate"]
    score: Annotated[float, Field(ge=0, le=100)] | None
    error: str | None
    note: str
    checks: list[_Check]
    cost_usd: Amount | None
    tokens: Amount | None
    seconds: Amount


class _Variant(_Part):
    harness: str | None
    runtime: str | None
    model: str | None
    without: list[str]
    graded: Count
    passed: Count
    infrastructure_errors: Count
    retried_errors: Count
    mean_score: Amount | None
    mean_cost_usd: Amount | None
    mean_tokens: Amount | None
    mean_seconds: Amount | None
    skills: dict[str, dict[str, Count]]


class _Variants(_Part):
    baseline: _Variant
    candidate: _Variant


class _Spent(_Part):
    cost_usd: Amount | None
    tokens: Amount | None


class _Verdict(_Part):
    status: Status
    reason: str
    axis: str
    complete: bool
    effect: Points | None
    interval: Annotated[list[Points], Field(min_length=2, max_length=2)] | None
    p_value: Amount | None
    planned_pairs: Count
    pairs: Count
    clusters: Count
    wins: Count
    losses: Count
    ties: Count
    more_pairs: Count | None
    infrastructure_errors: Count
    cost_ratio: Amount | None
    token_ratio: Amount | None
    spent: _Spent
    changed_agent_files: list[str]
    variants: _Variants
    warnings: list[str]
    trials: list[_Trial]


def parse_object(text: str, name: str) -> dict[str, Any]:
    document = parse_json(text, name, code="damaged-store", next=AFRESH)
    if not isinstance(document, dict):
        raise TerretError("damaged-store", f"{name} does not hold a JSON object.", AFRESH)
    return document


def parse_verdict(text: str) -> dict[str, Any]:
    """The document as it is, once it is known to hold all that a reader uses. Raises TerretError."""
    document = parse_object(text, VERDICT)
    if (version := document.get("schemaVersion")) != SCHEMA_VERSION:
        if isinstance(version, str) and version.startswith(SCHEMA_VERSION.rstrip("0123456789")):
            message = f"{VERDICT} was written by a newer Terret ({version:.40})."
            raise TerretError("newer-format", message, "Upgrade Terret.")
        raise TerretError("damaged-store", f"{VERDICT} is not in the format {SCHEMA_VERSION}.", AFRESH)
    try:
        _Verdict.model_validate(document)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"]))
        raise TerretError("damaged-store", f"{VERDICT} is damaged at {place:.80}: {first['msg']}.", AFRESH) from None
    return document
