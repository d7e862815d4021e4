"""A user's own runtime: the spec of an AgentRuntime, checked and turned into an entry."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from terret.base.errors import RunError
from terret.runtimes.catalogue import CATALOGUE
from terret.runtimes.entry import ALL_CLAIMS, Claim, Entry, Setup, Wiring
from terret.runtimes.registered import ACP, ONE_SHOT, SESSION

Spec = Mapping[str, Any]
Problem = tuple[tuple[str | int, ...], str]
"""The path of a field within the spec, and what is wrong with it."""

FILES_FOLDER = Path("/terret/runtime")
SESSION_STATE = ".adapter-state"
"""The folder of its home that a session adapter finds at /tmp."""
MAX_VARIABLE_BYTES = 128_000
"""Linux starts no process with a variable or an argument above 128 KiB."""

_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*(\|\s*json\s*)?\}\}")
_PLACEHOLDERS = ("gatewayUrl", "token", "model", "api", "instructions", "tools", "files", "home", "cwd")
_ACP_FIELDS = ("instructions", "conversation", "mode")
_COMMAND_FIELDS = ("files", "env", "homeFiles", "settingsFiles", *_ACP_FIELDS)


def contract_of(spec: Spec) -> str:
    return str(spec.get("contractVersion") or (ONE_SHOT if "image" in spec else ACP))


def locate(spec: Spec, folder: Path) -> dict[str, Any]:
    """Makes its `files` absolute, taking relative ones from `folder`."""
    files = [os.path.abspath(folder / os.path.expanduser(name)) for name in spec.get("files", [])]
    return {**spec, "files": files} if files else dict(spec)


def described_entry(name: str, spec: Spec) -> Entry:
    contract = contract_of(spec)
    conversation = SESSION_STATE if contract == SESSION else spec.get("conversation")
    return Entry(
        name=name,
        title=name,
        owner=spec.get("supportOwner") or "unknown",
        contract=contract,
        apis=tuple(spec.get("apis") or ["openai-chat"]),
        setup=partial(_setup, spec),
        conversation=(conversation,) if conversation else (),
        claims=_claims(spec),
        settings_files=tuple(spec.get("settingsFiles", [])),
    )


def _claims(spec: Spec) -> tuple[Claim, ...]:
    """Every ACP runtime is given instructions in some way. No one-shot adapter is resumed on this machine."""
    contract, claims = contract_of(spec), set(spec.get("capabilities", []))
    if contract == ACP:
        claims |= {"persona", *["resume"] * ("conversation" in spec)}
    return tuple(claim for claim in ALL_CLAIMS if claim in claims and (contract, claim) != (ONE_SHOT, "resume"))


def _setup(spec: Spec, wiring: Wiring) -> Setup:
    values = {
        "gatewayUrl": wiring.gateway_url,
        "token": wiring.token,
        "model": wiring.model,
        "api": wiring.api,
        "instructions": wiring.instructions,
        "tools": "*" if wiring.tools is None else ",".join(wiring.tools),
        "files": str(FILES_FOLDER),
        "home": str(wiring.home),
        "cwd": str(wiring.cwd),
    }

    def fill(text: str) -> str:
        return _PLACEHOLDER.sub(lambda m: json.dumps(values[m[1]]) if m[2] else values[m[1]], text)

    def fit(text: str, place: str) -> str:
        if not fits_variable(filled := fill(text)):
            advice = f"Keep them under {MAX_VARIABLE_BYTES:,} bytes, or give them in one of the runtime's `homeFiles`."
            raise RunError("harness", f"The rules, persona and skills do not fit in {place}.", advice)
        return filled

    way = spec.get("instructions", "prompt")
    return Setup(
        env={name: fit(value, f"the variable {name}") for name, value in spec.get("env", {}).items()},
        session_meta={"systemPrompt": {"append": wiring.instructions}} if way == "session" else {},
        mode=spec.get("mode"),
        arguments=tuple(fit(word, "an argument") for word in spec.get("command", [])),
        files={path: fill(text) for path, text in spec.get("homeFiles", {}).items()},
        servers=wiring.acp_servers if "mcp" in spec.get("capabilities", []) else [],
        preamble=wiring.instructions if way == "prompt" else "",
    )


def fits_variable(text: str) -> bool:
    return "\0" not in text and len(text.encode(errors="replace")) <= MAX_VARIABLE_BYTES


def spec_problem(name: str, spec: Spec) -> Problem | None:
    """Checks what a schema cannot say."""
    return next(_problems(name, spec), None)


def _problems(name: str, spec: Spec) -> Iterator[Problem]:
    if name in CATALOGUE:
        yield (), f"{name} is the name of a runtime in the catalogue; choose another"
    if spec.get("catalogue", next(iter(CATALOGUE))) not in CATALOGUE:
        yield ("catalogue",), f"must be one of {', '.join(CATALOGUE)}"
    if "command" not in spec:
        yield from (((field,), "needs `command`") for field in _COMMAND_FIELDS if spec.get(field))
        return
    if contract_of(spec) != ACP:
        yield from (((field,), f"is only for contract {ACP}") for field in _ACP_FIELDS if spec.get(field))
    yield from _path_problems(spec)
    yield from _text_problems(spec)


def _path_problems(spec: Spec) -> Iterator[Problem]:
    names = [os.path.basename(os.path.normpath(path)) for path in spec.get("files", [])]
    for number, name in enumerate(names):
        if name in ("", ".", "..") or "\0" in name or name in names[:number]:
            yield ("files", number), "must end in a name of its own, under which the runtime finds it"
    inner: dict[tuple[str | int, ...], str] = {("homeFiles", path): path for path in spec.get("homeFiles", {})}
    inner |= {("settingsFiles", number): path for number, path in enumerate(spec.get("settingsFiles", []))}
    if "conversation" in spec:
        inner["conversation",] = spec["conversation"]
    for field, path in inner.items():
        parts = PurePosixPath(path).parts
        if not parts or path.startswith(("/", "~")) or ".." in parts or "\0" in path:
            yield field, "must be a relative path without `..`"
        if field[0] == "homeFiles" and any(str(up) in spec["homeFiles"] for up in PurePosixPath(path).parents):
            yield field, "lies in a folder that is also given as a file"
        if field[0] == "conversation" and any("**" in part and part != "**" for part in parts):
            yield field, "may have `**` only as the whole name of a folder"


def _text_problems(spec: Spec) -> Iterator[Problem]:
    texts: dict[tuple[str | int, ...], str] = {("command", n): word for n, word in enumerate(spec["command"])}
    texts |= {(field, key): text for field in ("env", "homeFiles") for key, text in spec.get(field, {}).items()}
    used = set()
    for field, text in texts.items():
        if "\0" in text:
            yield field, "holds a NUL character"
        for placeholder, _ in _PLACEHOLDER.findall(text):
            used.add(placeholder)
            if placeholder not in _PLACEHOLDERS:
                yield field, f"has the unknown placeholder {placeholder}; use {', '.join(_PLACEHOLDERS)}"
    for variable in spec.get("env", {}):
        if not re.fullmatch(r"[A-Za-z_]\w*", variable, re.ASCII) or variable == "HOME":
            yield ("env", variable), "is not a variable that a runtime can set"
    if contract_of(spec) != ACP:
        return
    claims = spec.get("capabilities", [])
    if (spec.get("instructions") == "placeholder") != ("instructions" in used):
        yield ("instructions",), "must be `placeholder` exactly when {{instructions}} is used"
    if "toolFilter" in claims and "tools" not in used:
        yield ("capabilities",), "claims toolFilter, but {{tools}} is not used, so the runtime would not learn them"
    if "resume" in claims and "conversation" not in spec:
        yield ("capabilities",), "claims resume, which needs `conversation`"
