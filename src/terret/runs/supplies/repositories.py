"""The repository that a resource works on: one commit of a git URL, or an empty one. Nothing in it is executed."""

import base64
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from terret.base.errors import RunError
from terret.base.files import remove_tree
from terret.base.git import git
from terret.runs.supplies.objects import read_secret
from terret.runs.watch import CancelledRunError

MAX_BYTES = 1024**3
MAX_FILES = 200_000
MAX_SECONDS = 600

_SETTINGS = {
    "core.hooksPath": os.devnull,
    "fetch.fsckObjects": "true",
    "fetch.unpackLimit": "1",  # one file, so that the limit on a file's size bounds the download
    "http.followRedirects": "false",
}
_ALONE = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
_ADVICE = "Check the workspace's url and revision. A private repository needs a secretRef."


def make_repository(source: Mapping[str, str] | None, folder: Path, stop: threading.Event | None = None) -> None:
    """`source` is a workspace's `git`. The folder appears whole or not at all, and one that exists is left alone."""
    if (folder / ".git").exists():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    remove_tree(draft := folder.with_suffix(".draft"))
    draft.mkdir()
    try:
        git(draft, "init", "--quiet", "--template=", "--initial-branch=main", env=_ALONE)
        if source:
            _Clone(source, draft, stop or threading.Event()).make()
        draft.rename(folder)
    finally:
        remove_tree(draft)


class _Clone:
    def __init__(self, source: Mapping[str, str], folder: Path, stop: threading.Event) -> None:
        self._source, self._folder, self._stop = source, folder, stop
        self._deadline = time.monotonic() + MAX_SECONDS

    def make(self) -> None:
        url, revision = self._source["url"], self._source.get("revision", "HEAD")
        with tempfile.TemporaryDirectory() as private:
            fetch = ("fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--no-auto-gc")
            self._git(*fetch, "--", url, revision, env=_access(self._source, Path(private)))
        # A few small objects can stand for billions of files, so they are counted before any is written.
        listing = self._git("ls-tree", "-r", "-t", "-l", "FETCH_HEAD", limit=MAX_FILES * 500).splitlines()
        sizes = (line.split(maxsplit=4)[3] for line in listing)
        if len(listing) > MAX_FILES or sum(int(size) for size in sizes if size.isdigit()) > MAX_BYTES:
            raise self._too_large()
        self._git("reset", "--quiet", "--hard", "FETCH_HEAD")
        (self._folder / ".git" / "FETCH_HEAD").unlink()

    def _git(self, *words: str, env: Mapping[str, str] | None = None, limit: int = MAX_BYTES) -> bytes:
        """No file that it writes grows beyond `limit`, its output included."""
        settings = [word for key, value in _SETTINGS.items() for word in ("-c", f"{key}={value}")]
        kept = {name: value for name, value in os.environ.items() if name == "PATH" or name.upper().endswith("_PROXY")}
        if authorities := os.environ.get("SSL_CERT_FILE"):
            kept["GIT_SSL_CAINFO"] = authorities
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(
                ["sh", "-c", f'ulimit -f {limit // 512} && exec git "$@"', "sh", *settings, *words],
                cwd=self._folder,
                env=kept | _ALONE | {"GIT_ALLOW_PROTOCOL": "https:ssh:git", **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
            code = self._wait(process)
            output.seek(0)
            errors.seek(0)
            detail = errors.read(1000).decode(errors="replace").strip()
            if code == -signal.SIGXFSZ or f"signal {signal.SIGXFSZ.value}" in detail:
                raise self._too_large()
            if code:
                raise self._failure(detail.partition("\n")[0].removeprefix("fatal: "), _ADVICE)
            return output.read()

    def _wait(self, process: "subprocess.Popen[bytes]") -> int:
        while not self._stop.is_set() and time.monotonic() < self._deadline:
            try:
                return process.wait(0.2)
            except subprocess.TimeoutExpired:
                continue
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        raise CancelledRunError if self._stop.is_set() else self._failure(f"it took over {MAX_SECONDS} s", _ADVICE)

    def _too_large(self) -> RunError:
        problem = f"it holds more than {MAX_FILES:,} files or {MAX_BYTES:,} bytes"
        return self._failure(problem, "Name a smaller repository.")

    def _failure(self, problem: str, advice: str) -> RunError:
        return RunError("startup", f"{self._source['url']} cannot be fetched: {problem.rstrip('.')}.", advice)


def _access(source: Mapping[str, str], private: Path) -> dict[str, str]:
    """A Secret says where it may be sent, since whoever writes a resource chooses both the URL and the Secret."""
    url, name = source["url"], source.get("secretRef")
    secret = (read_secret(name) or {}) if name else {}
    scope = secret.get("url", "").strip().rstrip("/")
    if name and not ("://" in scope and f"{url}/".startswith(f"{scope}/") and not re.search(r"\.\.|%", url)):
        advice = "Give the Secret a key `url`, with the start of the addresses that it is for."
        raise RunError("policy-denied", f"There is no Secret {name} that is meant for {url}.", advice)
    for file in ("ssh-privatekey", "known_hosts"):
        (private / file).touch(0o600)
        (private / file).write_text(secret.get(file, "") + "\n")
    ssh = f"ssh -F none -o BatchMode=yes -o UserKnownHostsFile={private}/known_hosts -i {private}/ssh-privatekey"
    if "password" not in secret:
        return {"GIT_SSH_COMMAND": ssh}
    login = f"{secret.get('username', 'git').strip()}:{secret['password'].strip()}"
    header = f"Authorization: Basic {base64.b64encode(login.encode()).decode()}"
    config = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraHeader", "GIT_CONFIG_VALUE_0": header}
    return {"GIT_SSH_COMMAND": ssh, **config}
