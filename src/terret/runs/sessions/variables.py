"""The keys, base URLs and logins that a client lends the controller for its session. They are never stored."""

from collections.abc import Mapping

_PROVIDERS = (
    ("ANTHROPIC_",),
    ("OPENAI_",),
    ("GOOGLE_", "GEMINI_"),
    ("CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CONFIG_DIR"),
    ("CODEX_HOME",),
)


def with_variables(known: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """Each provider's variables come from one side alone, so that a key never goes to the other side's address."""
    merged: dict[str, str] = {}
    for prefixes in _PROVIDERS:
        ours, theirs = ({n: v for n, v in side.items() if n.startswith(prefixes)} for side in (known, given))
        merged |= theirs or ours
    return merged
