"""The one loader for JSON that people or their tools wrote."""

import json
import re
from typing import Any

from terret.base.errors import TerretError
from terret.base.text import MAX_DEPTH, foreign_markup

# These stay text until they are needed: the frequent commands import this module.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = rf"(?s)({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)"
_TRAILING_COMMA = rf"({_STRING}|[\[{{]\s*+,)|,(?=\s*+[\]}}])"


class BadJsonError(TerretError):
    """For callers that word the message themselves, `problem` is a clause without a full stop."""

    def __init__(self, name: str, line: int, problem: str, code: str, next: str) -> None:
        super().__init__(code, f"{name}:{line} is not valid JSON: {problem}.", next)
        self.line = line
        self.problem = problem


def parse_json(text: str, name: str, *, code: str = "bad-json", next: str = "Correct it.") -> Any:
    """Raises BadJsonError, which names `name`, the line and the cause."""
    text = text.lstrip("\ufeff")  # joining files leaves their marks at the start of a line
    too_deep = f"it is nested more than {MAX_DEPTH} levels deep"
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        raise BadJsonError(name, error.lineno, _cause(error), code, next) from None
    except ValueError:
        raise BadJsonError(name, 1, "a number has thousands of digits", code, next) from None
    except RecursionError:
        raise BadJsonError(name, 1, too_deep, code, next) from None
    if text.count("[") + text.count("{") > MAX_DEPTH and _is_too_deep(value):
        raise BadJsonError(name, 1, too_deep, code, next)
    return value


def parse_commented_json(text: str, name: str, *, code: str = "bad-json", next: str = "Correct it.") -> Any:
    """For editors' and agents' settings, which may hold comments and trailing commas."""
    return parse_json(without_trailing_commas(without_comments(text)), name, code=code, next=next)


def refuse_list(text: str, name: str, code: str) -> None:
    """For JSON Lines, in whose place a tool's `--json` output is easily given."""
    if re.match(r"\s*\[\s*\{", text):
        message = f"{name} is one JSON list, but must have one object on each line."
        raise TerretError(code, message, "Convert it with `jq -c '.[]'`.")


def without_comments(text: str) -> str:
    """Spaces take their place, so that positions still hold."""
    return re.sub(_COMMENT, _blank, text)


def without_trailing_commas(text: str) -> str:
    """Spaces take their place. `text` holds no comments."""
    return re.sub(_TRAILING_COMMA, _blank, text)


def _blank(match: re.Match[str]) -> str:
    is_unclosed = match[0].startswith("/*") and not match[0][2:].endswith("*/")
    return match[0] if match[1] or is_unclosed else re.sub(r"[^\n]", " ", match[0])


def _is_too_deep(value: object) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        children = (child for parent in level for child in (parent.values() if isinstance(parent, dict) else parent))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)


def _cause(error: json.JSONDecodeError) -> str:
    """Python says what it expected, which seldom tells what a person did."""
    text, found = error.doc, error.doc[error.pos : error.pos + 1]
    if markup := foreign_markup(text):
        return markup
    if not found:
        return "it ends too early" if text.strip() else "it is empty"
    if "\\" in error.msg:
        return "a backslash in text must be written twice"
    if not error.msg.startswith(("Expecting", "Extra", "Illegal")):
        return "text in quotes is not closed on its line, or holds a tab"
    if found in "/#":
        return "comments are not allowed"
    if error.msg.startswith("Illegal") or (found in "]}" and text[: error.pos].rstrip().endswith(",")):
        return "a comma follows the last item"
    if found in "'\u2018\u2019\u201c\u201d":
        return "text needs straight double quotes"
    if not found.isprintable():
        return f"it holds the invisible character U+{ord(found):04X}"
    return "more follows the first value" if error.msg.startswith("Extra") else f"e{error.msg[1:]}"
