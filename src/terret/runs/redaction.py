"""Keeping keys out of all that a run writes down, even one that the user pasted into the task."""

from collections.abc import Sequence
from typing import TypeVar, cast

from terret.gateway.models import MIN_KEY_LENGTH

T = TypeVar("T")


def real_secrets(secrets: Sequence[str]) -> list[str]:
    """A short value is a placeholder, such as the "none" that local servers accept, and is found in ordinary text."""
    return [secret for secret in secrets if len(secret) >= MIN_KEY_LENGTH]


def redact(value: T, secrets: Sequence[str]) -> T:
    """A copy of a text, or of JSON data, with each secret replaced."""
    if isinstance(value, dict):
        return cast(T, {key: redact(item, secrets) for key, item in value.items()})
    if isinstance(value, list):
        return cast(T, [redact(item, secrets) for item in value])
    if not isinstance(value, str):
        return value
    text: str = value
    for secret in real_secrets(secrets):
        text = text.replace(secret, "[redacted]")
    return cast(T, text)
