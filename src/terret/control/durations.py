"""Durations as manifests write them: `90s`, `30m`, `1h30m`."""

import re

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h)"
DURATION = f"^({_PART})+$"


def seconds(duration: str | None) -> float | None:
    """The length of a validated duration. None, and a length of zero, mean that there is no limit."""
    return sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_PART, duration or "")) or None
