"""A role's typed result: asking for it, finding it in an answer, and checking it against the files."""

import contextlib
import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from terret.backends.surroundings import Surroundings
from terret.base.fences import fence
from terret.context.listing import as_text, read_file
from terret.runs.steering import Brief, Result

_MAX_CHARACTERS = 50_000
_MAX_PROBLEMS = 8
_MAX_STARTS = 2000
_TEXT = {"type": "string", "pattern": r"\S"}
_EVIDENCE = {
    "type": "object",
    "required": ["file", "line", "reason"],
    "properties": {"file": _TEXT, "line": {"type": "integer", "minimum": 1}, "reason": _TEXT},
}
_COMMON = {
    "confidence": {"type": "number", "minimum": 0, "maximum": 1},
    "summary": _TEXT,
    "evidence": {"type": "array", "items": _EVIDENCE},
    "recommendedNextAction": {"type": ["string", "null"]},
    "needsMoreContext": {"type": "boolean"},
}


class InvalidResultError(Exception):
    """Says what is wrong, in words for the model and the user alike."""


@dataclass(frozen=True)
class ResultForm:
    outcomes: Sequence[str]
    brief: Brief

    def request(self) -> str:
        lines = [
            "End your last message with your result, as one JSON object. Nothing else that you say is passed on.",
            f"- status: one of {', '.join(map(json.dumps, self.outcomes))}",
            "- confidence: a number from 0 to 1",
            "- summary: what you did or found",
            '- evidence: a list of {"file", "line", "reason"}, which may be empty. Each names a line that exists now, '
            "by its number and its file's path from the top of the repository",
            "- recommendedNextAction: what should happen next",
            "- needsMoreContext: true if you lacked something that you needed, otherwise false",
            *(f"- {name}: as in this JSON Schema: {json.dumps(schema)}" for name, schema in self.brief.fields.items()),
        ]
        return "\n".join(lines)

    def correction(self, problem: str) -> str:
        return f"Your result was not accepted. {fence(problem, 'what is wrong with it')}\n\n{self.request()}"

    def read(self, answer: str, place: Surroundings) -> Result:
        """Keeps only the keys that were asked for, with each path from the top. Raises InvalidResultError."""
        from jsonschema import Draft202012Validator

        found = _last_result(answer)
        keys = {"status": {"enum": list(self.outcomes)}, **_COMMON, **self.brief.fields}
        errors = Draft202012Validator({"required": list(keys), "properties": keys}).iter_errors(found)
        _refuse([f"{error.json_path.lstrip('$.') or 'The result'}: {error.message[:300]}." for error in errors])
        result = {key: found[key] for key in keys}
        if len(json.dumps(result, ensure_ascii=False)) > _MAX_CHARACTERS:
            raise InvalidResultError(f"The result is longer than {_MAX_CHARACTERS:,} characters.")
        evidence = result["evidence"] = [
            {"file": _from_top(item["file"], place), "line": int(item["line"]), "reason": item["reason"]}
            for item in result["evidence"]
        ]
        _refuse(
            [problem for item in evidence if (problem := missing_line(place.copy.files, item["file"], item["line"]))]
        )
        if self.brief.check and (problem := self.brief.check(result, place.copy.files)):
            raise InvalidResultError(problem)
        return result


def missing_line(files: Path, file: str, line: int) -> str | None:
    """Why `file`, a path from `files`, has no such line, or None if it has. No link is followed."""
    shown = json.dumps(file[:200])
    if not {"", "..", ".git"}.isdisjoint(file.split("/")):
        return f"{shown} is not a file of the repository."
    try:
        text = as_text(read_file(files, file))
    except (FileNotFoundError, ValueError):
        return f"{shown} does not exist."
    except OSError:
        return f"{shown} is a link, a folder, unreadable or larger than 1 MiB."
    if text is None:
        return f"{shown} is not text."
    count = text.count("\n") + (not text.endswith("\n") and text != "")
    return None if 1 <= line <= count else f"{shown} has no line {line}: it has {count}."


def _from_top(file: str, place: Surroundings) -> str:
    """Agents also write absolute paths, and paths from their working folder."""
    path = posixpath.normpath(file).removeprefix(f"{place.root}/")
    nearer = posixpath.normpath(posixpath.join(place.workspace.folder, path))
    return nearer if missing_line(place.copy.files, path, 1) and not missing_line(place.copy.files, nearer, 1) else path


def _refuse(problems: Sequence[str]) -> None:
    if problems:
        raise InvalidResultError(" ".join(problems[:_MAX_PROBLEMS]))


def _last_result(answer: str) -> Result:
    results = [found for found in _objects(answer) if "status" in found]
    if not results:
        raise InvalidResultError("The answer holds no valid JSON object with a `status`.")
    return results[-1]


def _objects(text: str) -> Iterator[dict[str, Any]]:
    """The outermost JSON objects of a text, whatever prose or code fences lie around them."""
    decoder, end = json.JSONDecoder(strict=False, parse_constant=str), 0
    for start in [match.start() for match in re.finditer(r'\{\s*"', text)][-_MAX_STARTS:]:
        if start >= end:
            with contextlib.suppress(ValueError, RecursionError):
                found, end = decoder.raw_decode(text, start)
                # Half of a surrogate pair is valid JSON, but can be neither sent nor shown.
                yield json.loads(json.dumps(found, ensure_ascii=False).encode(errors="replace"), parse_constant=str)
