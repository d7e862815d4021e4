"""Content digests, written as `sha256:` and 64 hex digits."""

import hashlib
import json
from pathlib import Path


def digest_bytes(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def digest_file(path: Path) -> str:
    with open(path, "rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()


def digest_json(value: object) -> str:
    """The digest of a value's canonical JSON: sorted keys, no spaces, ASCII."""
    return digest_bytes(json.dumps(value, sort_keys=True, separators=(",", ":")).encode())
