"""What the pipeline tells the runtime through its environment."""

from collections.abc import MutableMapping
from dataclasses import dataclass, field

from terret.base.errors import TerretError

APIS = ("anthropic", "openai", "openai-chat", "google")
TOOL_NAMES = ("read_file", "write_file", "edit_file", "glob", "search", "shell")

_REQUIRED = ("TERRET_GATEWAY_URL", "TERRET_GATEWAY_TOKEN", "TERRET_MODEL_API", "TERRET_MODEL_NAME")


@dataclass(frozen=True)
class Settings:
    gateway_url: str
    token: str = field(repr=False)
    api: str
    model: str
    tools: tuple[str, ...] = TOOL_NAMES


def take_settings(environment: MutableMapping[str, str]) -> Settings:
    """Reads the runtime's variables and removes them, so that no command inherits them."""
    if missing := [name for name in _REQUIRED if not environment.get(name)]:
        raise TerretError("bad-setting", f"Not set: {', '.join(missing)}.", "Start this runtime with `terret run`.")
    url, token, api, model = (environment.pop(name) for name in _REQUIRED)
    if api not in APIS:
        raise TerretError("bad-setting", f"Unknown model API {api!r}.", f"Use one of {', '.join(APIS)}.")
    listed = environment.pop("TERRET_TOOLS", ",".join(TOOL_NAMES)).replace(",", " ").split()
    if unknown := [name for name in listed if name not in TOOL_NAMES]:
        raise TerretError("bad-setting", f"Unknown tool {unknown[0]!r}.", f"Use any of {', '.join(TOOL_NAMES)}.")
    return Settings(url.rstrip("/"), token, api, model, tuple(name for name in TOOL_NAMES if name in listed))
