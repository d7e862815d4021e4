"""The JSON form of a lock. It may have come with a clone, so every value is checked, and unknown keys are refused."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from terret.base.errors import TerretError
from terret.base.records import read_record, write_record
from terret.skills.folder import SKILL_ENTRY_FILE
from terret.skills.records import NAME, TRUST_LEVELS, Activation, McpServerRecord, Record, Scope, SkillRecord, Source

_VERSION = 1

_CONTROLS = r"\x00-\x1f\x7f-\x9f\ud800-\udfff"
LINE = re.compile(rf"[^{_CONTROLS}]{{0,2000}}")
INNER_PATH = re.compile(rf"(?!/|(.*/)?\.\.?(/|$)|.*//)[^{_CONTROLS}]{{1,4096}}")
REF = re.compile(r"(?!.*\.\.)\w[\w./@+-]{0,254}")
# No part may start with a hyphen, which git or ssh would read as an option, and `helper::address` fits no branch.
GIT_LOCATION = re.compile(
    r"(?:(?:https?|git)://\w[\w.-]*(?::\d+)?/"
    r"|ssh://(?:\w[\w.-]*@)?\w[\w.-]*(?::\d+)?/"
    r"|(?:\w[\w.-]*@)?\w[\w.-]*:(?![:-]|//)"
    rf"|file:///|/|\./)[^{_CONTROLS}?]{{1,2000}}"
)
VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
REFERENCE = re.compile(rf"\$\{{{VARIABLE.pattern}\}}")
HEADER_VALUE = re.compile(rf"(?:[A-Za-z]{{1,10}} )?{REFERENCE.pattern}")
_SERVER_URL = re.compile(rf"https?://[^\s/@{_CONTROLS}]+(?:/[^\s{_CONTROLS}]*)?")
_WORDS = re.compile(rf"(?=.*\S)[^{_CONTROLS}]{{1,2000}}")
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_MAX_LIST = 200


class BadValueError(ValueError):
    """Says which value is wrong, and never repeats it: it may be a secret."""


def read_records(path: Path, scope: Scope) -> dict[str, Record]:
    """The records in the file by name, or none if there is no file."""
    document = _Fields(read_record(path, _VERSION), "")
    records: dict[str, Record] = {}
    try:
        for section in ("skills", "mcpServers"):
            for name, entry in document.take(section, dict, {}).items():
                if not NAME.fullmatch(name) or name in records:
                    raise BadValueError(f"{name[:100]!r} is not a valid name, or is used twice")
                records[name] = parse_record(name, entry, scope, is_skill=section == "skills")
        document.finish()
    except BadValueError as fault:
        next = "Correct it, or restore it from git."
        raise TerretError("damaged-store", f"{path} cannot be used: {fault}.", next) from None
    return records


def write_records(path: Path, records: Iterable[Record]) -> None:
    ordered = sorted(records, key=lambda record: record.name)
    skills = {record.name: record_json(record) for record in ordered if isinstance(record, SkillRecord)}
    servers = {record.name: record_json(record) for record in ordered if isinstance(record, McpServerRecord)}
    write_record(path, _VERSION, {"skills": skills, "mcpServers": servers})


def record_json(record: Record) -> dict[str, Any]:
    entry = {
        "source": {key: value for key, value in vars(record.source).items() if value},
        "owner": record.owner,
        "version": record.version,
        "date": record.date,
        "trust": {"level": record.trust_level, "note": record.trust_note},
        "scope": record.scope,
        "enabled": record.enabled,
        "runtimes": list(record.runtimes),
        "digest": record.digest,
    }
    if isinstance(record, McpServerRecord):
        return entry | {"definition": record.definition}
    return entry | {
        "activation": {key: list(value) for key, value in vars(record.activation).items()},
        "dependencies": list(record.dependencies),
        "edited": record.edited,
        "files": dict(record.files),
    }


def checked(record: Record) -> Record:
    """Refuses a record that could be written but not read back."""
    try:
        return parse_record(record.name, record_json(record), record.scope, is_skill=isinstance(record, SkillRecord))
    except BadValueError as fault:
        next = "Use names without spaces, relative paths without `..`, and text on one line. See `terret skill add -h`."
        raise TerretError("bad-value", f"{fault}.", next) from None


def parse_record(name: str, entry: object, scope: Scope, *, is_skill: bool) -> Record:
    fields = _Fields(entry, f"{name}.")
    trust = fields.child("trust")
    common: dict[str, Any] = {
        "name": name,
        "source": _source(fields.child("source"), ("git", "folder") if is_skill else ("file", "typed")),
        "owner": fields.text("owner", LINE),
        "version": fields.text("version", LINE),
        "date": fields.text("date", LINE),
        "trust_level": trust.choice("level", TRUST_LEVELS),
        "trust_note": trust.text("note", LINE),
        "scope": fields.choice("scope", (scope,)),
        "enabled": fields.take("enabled", bool, True),
        "runtimes": fields.texts("runtimes", NAME),
    }
    record = _skill(fields, common) if is_skill else _server(fields.child("definition"), common)
    if fields.text("digest", _DIGEST, required=True) != record.digest:
        raise BadValueError(f"{name}.digest is not the digest of its {'files' if is_skill else 'definition'}")
    fields.finish()
    return record


def _source(fields: "_Fields", kinds: tuple[str, ...]) -> Source:
    kind = fields.choice("kind", kinds)
    return Source(
        kind,
        fields.text("location", GIT_LOCATION if kind == "git" else LINE, required=kind != "typed"),
        fields.text("path", INNER_PATH),
        fields.text("ref", REF),
        fields.text("commit", _COMMIT, required=kind == "git"),
    )


def _skill(fields: "_Fields", common: dict[str, Any]) -> SkillRecord:
    when = fields.child("activation")
    activation = Activation(
        when.texts("folders", INNER_PATH), when.texts("files", INNER_PATH), when.texts("words", _WORDS)
    )
    files = fields.table("files", INNER_PATH, _DIGEST)
    if SKILL_ENTRY_FILE not in files:
        raise fields.fault("files")
    edited, dependencies = fields.take("edited", bool, False), fields.texts("dependencies", NAME)
    return SkillRecord(**common, files=files, edited=edited, activation=activation, dependencies=dependencies)


def _server(fields: "_Fields", common: dict[str, Any]) -> McpServerRecord:
    transport = fields.choice("type", ("stdio", "http", "sse"))
    if transport == "stdio":
        command, args = fields.text("command", _WORDS, required=True), fields.texts("args", LINE)
        env = fields.table("env", VARIABLE, REFERENCE)
        return McpServerRecord(**common, transport=transport, command=command, args=args, env=env)
    url, headers = fields.text("url", _SERVER_URL, required=True), fields.table("headers", NAME, HEADER_VALUE)
    return McpServerRecord(**common, transport=transport, url=url, headers=headers)


class _Fields:
    """Hands out the values of a JSON object, each once."""

    def __init__(self, value: object, prefix: str) -> None:
        if not isinstance(value, dict):
            raise BadValueError(f"{prefix.removesuffix('.')} is not an object")
        self._left = dict(value)
        self._prefix = prefix
        self._children: list[_Fields] = []

    def fault(self, key: str) -> BadValueError:
        return BadValueError(f"{self._prefix}{key} is missing or not valid")

    def take(self, key: str, kind: type, default: object) -> Any:
        if not isinstance(value := self._left.pop(key, default), kind):
            raise self.fault(key)
        return value

    def child(self, key: str) -> "_Fields":
        self._children.append(_Fields(self._left.pop(key, {}), f"{self._prefix}{key}."))
        return self._children[-1]

    def choice(self, key: str, choices: tuple[str, ...]) -> Any:
        if (value := self.take(key, str, choices[0])) not in choices:
            raise BadValueError(f"{self._prefix}{key} must be {' or '.join(choices)}")
        return value

    def text(self, key: str, pattern: re.Pattern[str], *, required: bool = False) -> str:
        value: str = self.take(key, str, "")
        if (required and not value) or (value and not pattern.fullmatch(value)):
            raise self.fault(key)
        return value

    def texts(self, key: str, pattern: re.Pattern[str]) -> tuple[str, ...]:
        values = tuple(self.take(key, list, []))
        if len(values) > _MAX_LIST or not _all_match(values, pattern):
            raise self.fault(key)
        return values

    def table(self, key: str, keys: re.Pattern[str], values: re.Pattern[str]) -> Mapping[str, str]:
        table: dict[str, str] = self.take(key, dict, {})
        if not (_all_match(table, keys) and _all_match(table.values(), values)):
            raise self.fault(key)
        return table

    def finish(self) -> None:
        for child in self._children:
            child.finish()
        if self._left:
            raise BadValueError(f"{self._prefix + min(self._left)[:100]!r} is not a known key")


def _all_match(values: Iterable[object], pattern: re.Pattern[str]) -> bool:
    return all(isinstance(value, str) and pattern.fullmatch(value) for value in values)
