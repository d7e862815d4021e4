"""Vendors' own logins: where each is kept, which hosts it needs, and how its agent is set to use it."""

import base64
import json
import os
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from terret.base.errors import RunError
from terret.gateway.apis import Api
from terret.gateway.evidence import Budget
from terret.gateway.models import Model
from terret.runtimes.entry import Entry, Setup, Wiring

MAX_LOGIN_BYTES = 256 * 1024
_CLAUDE_LAUNCHER = ".claude/terret-launcher"
_CODEX_SETTINGS = ".codex/config.toml"

Fields = dict[str, Any]
"""The values of a login by their paths in its file, such as `tokens/access_token`."""


@dataclass(frozen=True, kw_only=True)
class Login:
    api: Api
    hosts: tuple[str, ...]
    file: str
    """From the home."""
    moved_by: tuple[str, str]
    """The variable that moves the file, and the file's path from there."""
    sign_in: str
    tokens: tuple[str, ...]
    """The secret fields. No login is without the first."""
    renewed: tuple[str, ...]
    """The fields that a refresh changes, and so the only ones that come back."""
    fixed: tuple[str, ...]
    """Further fields that are lent."""
    account: Callable[[Fields], object] = lambda _: None
    """What the file says of whose login it is."""
    token_variable: str | None = None
    """Holds a long-lived token, which is lent in place of the file."""
    passed_on: tuple[str, ...] = ()
    """The variables that choose among the account's projects."""
    adapt: Callable[[Setup, Wiring], Setup]
    """Undoes what points the agent at the gateway, beyond the variables that name it."""

    def path(self, environ: Mapping[str, str]) -> Path:
        variable, name = self.moved_by
        return Path(
            os.path.realpath(Path(environ[variable], name) if environ.get(variable) else Path.home() / self.file)
        )

    def fields(self, data: bytes) -> Fields | None:
        """The part of a file that may be lent, or None if it holds no login."""
        try:
            document = json.loads(data) if len(data) <= MAX_LOGIN_BYTES else None
        except (ValueError, RecursionError):
            return None
        found = {}
        for name in dict.fromkeys((*self.tokens, *self.renewed, *self.fixed)):
            value = document
            for key in name.split("/"):
                value = value.get(key) if isinstance(value, dict) else None
            if value is not None:
                found[name] = value
        return found if found.get(self.tokens[0]) and isinstance(found[self.tokens[0]], str) else None

    def setup(self, setup: Setup, wiring: Wiring, environ: Mapping[str, str]) -> Setup:
        env = {
            name: value
            for name, value in setup.env.items()
            if not (name.endswith("_BASE_URL") or (name.endswith("_API_KEY") and value == wiring.token))
        }
        env |= {name: environ[name] for name in (self.token_variable, *self.passed_on) if name and environ.get(name)}
        return self.adapt(replace(setup, env=env), wiring)


def _subject(token: object) -> object:
    """Whom an ID token names. Its signature is not checked."""
    try:
        return json.loads(base64.urlsafe_b64decode(str(token).split(".")[1] + "=="))["sub"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def _claude(setup: Setup, wiring: Wiring) -> Setup:
    """Its adapter runs `claude auth status` on the side, and kills that after five seconds, even during a refresh.

    The refresh token would be spent and the new one lost, so a launcher declines that command.
    """
    launcher = (
        '#!/bin/sh\ncase "$*" in *"auth status --json") exit 1 ;; esac\n'
        f"for program in {shlex.quote(str(wiring.installed))}/@anthropic-ai/claude-agent-sdk-*/claude; do\n"
        '  exec "$program" "$@"\ndone\n'
    )
    env = {
        "CLAUDE_CODE_EXECUTABLE": str(wiring.home / _CLAUDE_LAUNCHER),
        "ENABLE_CLAUDEAI_MCP_SERVERS": "false",  # a login would bring the account's connectors along
    }
    return replace(setup, env={**setup.env, **env}, files={**setup.files, _CLAUDE_LAUNCHER: launcher})


def _codex(setup: Setup, _: Wiring) -> Setup:
    """Without a provider of Terret's, it uses its built-in one."""
    session = {key: value for key, value in json.loads(setup.env["CODEX_CONFIG"]).items() if key != "model_providers"}
    lines = setup.files[_CODEX_SETTINGS].splitlines(keepends=True)
    files = {**setup.files, _CODEX_SETTINGS: "".join(line for line in lines if not line.startswith("model_provider"))}
    return replace(setup, env={**setup.env, "CODEX_CONFIG": json.dumps(session)}, files=files)


def _gemini(setup: Setup, _: Wiring) -> Setup:
    files = {path: text.replace('"gemini-api-key"', '"oauth-personal"') for path, text in setup.files.items()}
    return replace(setup, env={**setup.env, "NO_BROWSER": "true"}, files=files)


def _within(section: str, names: str) -> tuple[str, ...]:
    return tuple(f"{section}/{name}" for name in names.split())


LOGINS: Mapping[str, Login] = {
    "claude": Login(
        api="anthropic",
        hosts=("api.anthropic.com:443", "platform.claude.com:443"),
        file=".claude/.credentials.json",
        moved_by=("CLAUDE_CONFIG_DIR", ".credentials.json"),
        sign_in="Sign in with `claude auth login`, or set CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`.",
        tokens=_within("claudeAiOauth", "accessToken refreshToken"),
        renewed=_within("claudeAiOauth", "accessToken refreshToken expiresAt refreshTokenExpiresAt"),
        fixed=_within("claudeAiOauth", "scopes clientId subscriptionType rateLimitTier"),
        token_variable="CLAUDE_CODE_OAUTH_TOKEN",
        adapt=_claude,
    ),
    "codex": Login(
        api="openai",
        hosts=("chatgpt.com:443", "auth.openai.com:443"),
        file=".codex/auth.json",
        moved_by=("CODEX_HOME", "auth.json"),
        sign_in='Sign in to ChatGPT with `codex login`, with cli_auth_credentials_store = "file" in its settings.',
        tokens=_within("tokens", "access_token refresh_token id_token"),
        renewed=(*_within("tokens", "access_token refresh_token id_token"), "last_refresh"),
        fixed=("auth_mode", "tokens/account_id"),
        account=lambda fields: (fields.get("tokens/account_id"), _subject(fields.get("tokens/id_token"))),
        adapt=_codex,
    ),
    "gemini": Login(
        api="google",
        hosts=("cloudcode-pa.googleapis.com:443", "oauth2.googleapis.com:443"),
        file=".gemini/oauth_creds.json",
        moved_by=("GEMINI_CLI_HOME", ".gemini/oauth_creds.json"),
        sign_in="Start `gemini` and sign in with Google.",
        tokens=("refresh_token", "access_token", "id_token"),
        renewed=("access_token", "id_token", "expiry_date"),
        fixed=("scope", "token_type"),
        account=lambda fields: (fields.get("refresh_token"), _subject(fields.get("id_token"))),
        passed_on=("GOOGLE_CLOUD_PROJECT",),
        adapt=_gemini,
    ),
}


def login_of(entry: Entry) -> Login:
    if entry.name not in LOGINS:
        raise RunError(
            "policy-denied",
            f"{entry.title} has no login that Terret can lend.",
            f"Add it without --subscription and use an API key, or use one of: {', '.join(LOGINS)}.",
        )
    return LOGINS[entry.name]


def read_login(login: Login, path: Path) -> Fields | None:
    try:
        with open(path, "rb") as file:
            return login.fields(file.read(MAX_LOGIN_BYTES + 1))
    except OSError:
        return None


def check_subscription(entry: Entry, model: Model, budget: Budget, environ: Mapping[str, str]) -> None:
    """Refuses a run that the runtime's own login cannot serve."""
    login = login_of(entry)
    way_out = f"To use an API key instead, run `terret runtime add {entry.name}` without --subscription."
    if model.api != login.api:
        message = f"{entry.title} runs on your subscription, which does not serve {model.spec}."
        raise RunError("policy-denied", message, f"Use a model that starts with {login.api}:. {way_out}")
    if budget != Budget():
        message = f"{entry.title} runs on your subscription, which is not metered, so a budget cannot be enforced."
        raise RunError("budget", message, f"Limit the run by time alone. {way_out}")
    path = login.path(environ)
    if not environ.get(login.token_variable or "") and read_login(login, path) is None:
        message = f"{entry.title} runs on your subscription, but {path} holds no login."
        raise RunError("runtime-not-ready", message, f"{login.sign_in} {way_out}")
