"""The providers' keys and base URLs, from Secrets."""

import re
from collections.abc import Mapping, Sequence

from terret.base.errors import RunError
from terret.runs.supplies.objects import read_secret

DEFAULT_SECRET = "terret-providers"

_OPENAI = ("OPENAI_API_KEY", "OPENAI_BASE_URL")
_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN"),
    "openai": _OPENAI,
    "openai-chat": _OPENAI,
    "google": ("GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"),
}


def provider_variables(references: Sequence[Mapping[str, str]], preferred: str | None = None) -> dict[str, str]:
    """A provider's variables all come from one Secret, so that no key goes to another Secret's address.

    That is the `preferred` one of an Agent's `references`, else its first, else the installation's.
    """
    named: dict[tuple[str, ...], str] = {}
    for reference in sorted(references, key=lambda reference: reference.get("secret", "") != preferred):
        if reference.get("secret"):
            named.setdefault(_VARIABLES[reference["provider"]], reference["secret"])
    secrets = {name: _required(name) for name in {*named.values()}}
    default = read_secret(DEFAULT_SECRET) or {}
    return {
        variable: (secrets[named[variables]] if variables in named else default).get(variable, "")
        for variables in _VARIABLES.values()
        for variable in variables
    }


def _required(name: str) -> dict[str, str]:
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]*", name) or (data := read_secret(name)) is None:
        advice = f"Create it: `kubectl create secret generic {name} --from-literal=OPENAI_API_KEY=...`."
        raise RunError("model", f"The Agent's authRefs name the Secret {name}, which does not exist.", advice)
    return data
