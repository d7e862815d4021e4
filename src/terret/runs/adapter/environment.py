"""What both versions of the adapter contract give an adapter: its model, and fixed paths."""

from dataclasses import replace
from pathlib import Path

from terret.backends.sandbox import Launch, Mount
from terret.backends.surroundings import Surroundings
from terret.gateway.apis import Api
from terret.runtimes.entry import Wiring

WORKSPACE = Path("/workspace")

# The provider as the contract names it, the path that its SDK expects in a base URL, and that SDK's variables.
_OPENAI = ("openai", "/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY")
_PROVIDERS: dict[Api, tuple[str, str, str, str]] = {
    "anthropic": ("anthropic", "", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    "openai": _OPENAI,
    "openai-chat": _OPENAI,
    "google": ("google", "", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_API_KEY"),
}


def model_env(wiring: Wiring) -> dict[str, str]:
    """The model is always mediated: base URLs name the gateway, and keys hold the run's token."""
    provider, path, url_variable, key_variable = _PROVIDERS[wiring.api]
    return {
        "SYMPOZIUM_MODEL_MEDIATED": "true",
        "MODEL_PROVIDER": provider,
        "MODEL_NAME": wiring.model,
        **dict.fromkeys(("MODEL_BASE_URL", url_variable), wiring.gateway_url + path),
        **dict.fromkeys(("API_KEY", key_variable), wiring.token),
    }


def in_workspace(launch: Launch, surroundings: Surroundings) -> Launch:
    return moved(launch, surroundings.root, WORKSPACE)


def moved(launch: Launch, old: Path, new: Path) -> Launch:
    """Shows at `new` what was mounted at `old` and beneath it.

    A link stays behind if there is room for one, because virtual environments and toolchains name their own paths.
    """

    def place(path: Path) -> Path:
        return new / path.relative_to(old) if path.is_relative_to(old) else path

    mounts = [replace(mount, target=place(mount.target)) for mount in launch.mounts]
    if not old.is_relative_to(new) and not new.is_relative_to(old):
        mounts.append(Mount(new, old, "link"))
    return replace(launch, mounts=mounts, cwd=place(launch.cwd))
