"""Making sure that the provider's key is in none of the files that a sandbox will see."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

SHORTEST_REAL_KEY = 20
"""Local servers take placeholders such as "not-needed", which a README may well mention."""
_SECONDS = 20


def find_key(paths: Sequence[Path], secrets: Sequence[str]) -> Path | None:
    """A file at or under `paths` that holds a key. Raises TimeoutError if there is too much to read."""
    keys = [secret for secret in secrets if len(secret) >= SHORTEST_REAL_KEY]
    if not keys or not paths:
        return None
    try:
        done = subprocess.run(
            ["grep", "-rlsF", "-D", "skip", "-f", "/dev/stdin", "--", *paths],
            input=os.fsencode("\n".join(keys)),
            capture_output=True,
            env={"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"},
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError from None
    return Path(os.fsdecode(done.stdout.splitlines()[0])) if done.stdout else None
