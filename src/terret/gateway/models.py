"""Turning `PROVIDER:NAME` and the environment into the model of a run. Light to import."""

import base64
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from terret.base.errors import RunError, TerretError
from terret.gateway.apis import APIS, Api
from terret.gateway.evidence import Budget
from terret.gateway.prices import Price, find_price
from terret.gateway.script import Script, load_script

MIN_KEY_LENGTH = 8
"""A shorter key is a placeholder such as `ollama`, and redacting it would garble ordinary text."""


@dataclass(frozen=True)
class _Provider:
    url: str
    url_variable: str
    keys: Mapping[str, str]
    """The header that carries each key variable, in order of preference."""


_OPENAI = _Provider("https://api.openai.com/v1", "OPENAI_BASE_URL", {"OPENAI_API_KEY": "authorization"})
_PROVIDERS: Mapping[Api, _Provider] = {
    "anthropic": _Provider(
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        {"ANTHROPIC_API_KEY": "x-api-key", "ANTHROPIC_AUTH_TOKEN": "authorization"},
    ),
    "openai": _OPENAI,
    "openai-chat": _OPENAI,
    "google": _Provider(
        "https://generativelanguage.googleapis.com",
        "GOOGLE_GEMINI_BASE_URL",
        {"GOOGLE_API_KEY": "x-goog-api-key", "GEMINI_API_KEY": "x-goog-api-key"},
    ),
}


@dataclass(frozen=True)
class Endpoint:
    url: str
    """The base URL, without credentials or query."""
    url_variable: str
    key_variable: str
    query: str = field(repr=False)
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    lacks_key: bool = False


@dataclass(frozen=True)
class Model:
    spec: str
    """As typed; for a script, with its path made absolute."""
    name: str
    """What the runtime asks for."""
    api: Api | None
    """None for a script, which speaks all four."""
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """The key and any credentials in the base URL: what must be redacted from all that is stored or shown."""
    source: Endpoint | Script = field(kw_only=True, repr=False)

    @property
    def scripted(self) -> bool:
        return isinstance(self.source, Script)


def resolve_model(spec: str, environ: Mapping[str, str], folder: Path) -> Model:
    """Reads a script relative to `folder`, or a provider's key and base URL from `environ`. The key may be missing."""
    prefix, _, name = spec.partition(":")
    if prefix == "script" and name:
        whole = with_whole_path(spec, folder)
        return Model(whole, "scripted", None, source=load_script(Path(whole.removeprefix("script:"))))
    api = next((api for api in APIS if api == prefix), None)
    if api is None or not re.fullmatch(r"[!-~]+", name):
        raise TerretError(
            "bad-model",
            f"{spec!r} is not a model.",
            "Write anthropic:NAME, openai:NAME, openai-chat:NAME (any compatible server), google:NAME or script:FILE.",
        )
    endpoint, secrets = _endpoint(_PROVIDERS[api], environ)
    return Model(spec, name.removeprefix("models/") if api == "google" else name, api, secrets, source=endpoint)


def with_whole_path(spec: str, folder: Path) -> str:
    """The same model, for use in any other folder."""
    prefix, _, name = spec.partition(":")
    return f"script:{os.path.abspath(folder / os.path.expanduser(name))}" if prefix == "script" and name else spec


def require_key(model: Model) -> None:
    """For every run but one on a subscription."""
    if isinstance(endpoint := model.source, Endpoint) and endpoint.lacks_key:
        raise RunError(
            "model",
            f"{model.spec} needs a key, and {endpoint.key_variable} is not set.",
            f"Set {endpoint.key_variable}, or set {endpoint.url_variable} to a server that needs no key. "
            "To use a vendor's login instead, see `terret runtime add --help`.",
        )


def price_of(model: Model) -> Price | None:
    """None for a script or an unlisted model. The first lookup imports the prices, in a few hundred milliseconds."""
    if model.api is None or not isinstance(model.source, Endpoint):
        return None
    return find_price(model.api, model.source.url, model.name)


def check_budget(model: Model, budget: Budget) -> None:
    """Refuses a cost limit that could not be enforced."""
    if budget.max_cost is not None and price_of(model) is None:
        raise RunError(
            "budget",
            f"{model.spec} has no known price, so a cost limit cannot be enforced.",
            "Limit the run with --max-tokens instead of --max-cost.",
        )


def _endpoint(provider: _Provider, environ: Mapping[str, str]) -> tuple[Endpoint, tuple[str, ...]]:
    url = _split_url(environ.get(provider.url_variable, "").strip() or provider.url, provider.url_variable)
    variable = next((name for name in provider.keys if environ.get(name, "").strip()), next(iter(provider.keys)))
    key = environ.get(variable, "").strip()
    lacks_key = not key and url.hostname == urlsplit(provider.url).hostname
    if not re.fullmatch(r"[ -~]*", key):
        raise RunError("model", f"{variable} holds a character that no key has.", "Copy the key again.")
    header = provider.keys[variable]
    headers = {header: f"Bearer {key}" if header == "authorization" else key} if key else {}
    secrets = [key] if len(key) >= MIN_KEY_LENGTH else []
    if url.username or url.password:
        login = base64.b64encode(f"{unquote(url.username or '')}:{unquote(url.password or '')}".encode()).decode()
        headers["authorization"] = f"Basic {login}"
        password = url.password or url.username or ""
        secrets += [login, password, unquote(password)]
    secrets += [value for name, value in parse_qsl(url.query) if re.search("key|token|secret|sig|code", name, re.I)]
    base = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"
    endpoint = Endpoint(base, provider.url_variable, variable, url.query, tuple(headers.items()), lacks_key)
    return endpoint, tuple(dict.fromkeys(secrets))


def _split_url(text: str, variable: str) -> SplitResult:
    try:
        url = urlsplit(text)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and not re.search(r"[\x00- ]", text):
            return url
    except ValueError:
        pass
    # The value stays out of the message, since it may hold a password.
    raise RunError("model", f"{variable} is not an http or https URL.", "Write it like http://localhost:11434/v1.")
