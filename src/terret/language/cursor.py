"""Reading tokens one by one, and explaining the one that does not fit."""

import unicodedata
from dataclasses import replace

from terret.language.diagnostics import Diagnostic, did_you_mean, error, one_of
from terret.language.tokens import KEYWORDS, Kind, Token

_STRAY_HINTS = {
    "'‘’“”„«»`": 'Put text between straight double quotes, as in "text".',  # noqa: RUF001
    "#": "A comment starts with `//`.",
    ":=,;": "Only white space separates words here; remove it.",
    ">→–—": "Write the arrow as ` -> `, with a space before it.",  # noqa: RUF001
}


class UnexpectedTokenError(Exception):
    def __init__(self, diagnostic: Diagnostic) -> None:
        self.diagnostic = diagnostic


class Cursor:
    """Remembers all that was tried at the current token, so that an error lists exactly what could stand there."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.index = 0
        self.diagnostics: list[Diagnostic] = []
        self._tried: list[str] = []

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[min(self.index + ahead, len(self.tokens) - 1)]

    def advance(self) -> Token:
        token = self.peek()
        self.index += 1
        self._tried = []
        return token

    def accept(self, *texts: str) -> Token | None:
        if self.peek().text in texts:
            return self.advance()
        self._tried += texts
        return None

    def expect(self, *texts: str) -> Token:
        if token := self.accept(*texts):
            return token
        raise self.unexpected()

    def take(self, kind: Kind, wanted: str) -> Token:
        if self.peek().kind != kind:
            raise self.unexpected(wanted)
        return self.advance()

    def string(self) -> Token:
        return self.take("string", "text in double quotes")

    def name(self) -> Token:
        token = self.take("word", "a name")
        if token.text in KEYWORDS:
            self.diagnostics.append(error(token, f"`{token.text}` is a reserved word. Choose another name."))
        return token

    def dotted_name(self) -> Token:
        """One token for the whole name, whose segments may be keywords."""
        segments = [self.take("word", "a name")]
        while self.peek().text == ".":
            self.advance()
            segments.append(self.take("word", "a name"))
        return replace(segments[0], text=".".join(segment.text for segment in segments))

    def unexpected(self, wanted: str | None = None, *, hint: str = "") -> UnexpectedTokenError:
        token = self.peek()
        choices = [f"`{text}`" for text in self._tried] + ([wanted] if wanted else [])
        message = f"Expected {one_of(choices)}, but found {_describe(token)}."
        return UnexpectedTokenError(error(token, message + (hint or self._hint(token))))

    def _hint(self, token: Token) -> str:
        if self.index and (before := self.peek(-1)).kind == "string" and before.value.endswith("\\"):
            return " Strings have no escapes, so a string cannot hold a double quote."
        if token.kind == "word":
            return did_you_mean(token.text, self._tried)
        if token.kind != "stray":
            return ""
        if token.text.isalpha():
            return " A name has only ASCII letters, digits, `_` and `-`."
        return next((f" {hint}" for characters, hint in _STRAY_HINTS.items() if token.text in characters), "")


def _describe(token: Token) -> str:
    if token.kind == "end":
        return "the end of the file"
    if token.kind == "string":
        return "text in double quotes"
    if not token.text.isprintable():
        return f"the invisible character U+{ord(token.text):04X} {unicodedata.name(token.text, '')}".rstrip()
    return f"`{token.text[:60]}`"
