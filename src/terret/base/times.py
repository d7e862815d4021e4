"""Times as Terret stores and prints them."""

from datetime import UTC, datetime


def time_text(moment: float, precision: str = "seconds") -> str:
    """RFC 3339 in UTC, from seconds since the epoch."""
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec=precision).replace("+00:00", "Z")
