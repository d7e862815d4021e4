"""A program that applies sites' JSON Schemas. A few bytes of pattern or `$ref` can cost years, so it runs apart.

It reads a list of `{"schema", "arguments"?}`, and prints for each what is wrong, or null.
"""

import contextlib
import json
import re
import resource
import signal
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

_CPU_SECONDS_EACH = 1
_CPU_SECONDS = 15
_MEMORY_BYTES = 1024**3
_PROBLEM_CHARS = 300


def _compile(pattern: str) -> re.Pattern[str]:
    """Reads a pattern as JavaScript does, where Python differs: `$`, named groups, and what counts as a digit."""
    spelling = {"$": r"\Z", "(?<": "(?P<"}
    tokens = r"\\.|\[(?:\\.|[^\]\\])*\]|\$|\(\?<(?![=!])"
    return re.compile(re.sub(tokens, lambda token: spelling.get(token[0], token[0]), pattern), re.ASCII)


def _pattern(_validator: object, pattern: str, value: object, _schema: object) -> Iterator[ValidationError]:
    if isinstance(value, str) and not _compile(pattern).search(value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _problem(job: dict[str, Any]) -> str | None:
    schema = job["schema"]
    draft = validators.validator_for(schema, Draft202012Validator)
    formats = FormatChecker(())
    formats.checks("regex", re.error)(lambda text: not isinstance(text, str) or bool(_compile(text)))
    draft.check_schema(schema, formats)  # type: ignore[call-arg]
    if "arguments" not in job:
        return None
    schema.pop("$schema", None)
    # Without a registry of its own, the library would download what a `$ref` names.
    validator = validators.extend(draft, {"pattern": _pattern})(schema, registry=Registry())  # type: ignore[no-untyped-call]
    errors = islice(validator.iter_errors(job["arguments"]), 3)
    return "; ".join(f"{error.json_path}: {error.message[:_PROBLEM_CHARS]}" for error in errors) or None


def _bounded_problem(job: dict[str, Any]) -> str | None:
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS_EACH)
    try:
        return _problem(job)
    except SchemaError as error:
        return f"its schema is not valid: {error.message[:_PROBLEM_CHARS]}"
    except Unresolvable:
        return "its schema has a $ref that leads nowhere"
    except (TimeoutError, RecursionError, MemoryError):
        return "its schema costs too much to check"
    except Exception:  # a $ref can lead to any value, which the library then reads as a schema
        return "its schema cannot be applied"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _out_of_time(*_: object) -> None:
    raise TimeoutError


if __name__ == "__main__":
    for limit, value in ((resource.RLIMIT_CPU, _CPU_SECONDS), (resource.RLIMIT_AS, _MEMORY_BYTES)):
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(limit, (value, value))
    signal.signal(signal.SIGPROF, _out_of_time)
    json.dump([_bounded_problem(job) for job in json.load(sys.stdin)], sys.stdout)
