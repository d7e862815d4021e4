"""What changed in one of a pod's folders since the gateway last had it."""

import os
import stat
import subprocess
from collections.abc import Iterable

from terret.backends.kubernetes.inside import trees
from terret.backends.kubernetes.inside.wire import Channel

_Mark = tuple[int, ...]
_CACHES = (".cache/", ".npm/")


class Changes:
    def __init__(self, root: str, git_dir: str, known: Iterable[str] | None = None) -> None:
        """`known` are the gateway's paths, where the folder was filled earlier and so may differ in any of them."""
        self._root, self._git_dir = root, git_dir
        self._is_repository = os.path.isdir(os.path.join(root, trees.GIT))
        self._marks: dict[str, _Mark] = {}
        if known is None:
            self._marks = {path: _mark(status) for path, status in trees.scan(root, trees.GIT)}
        else:
            self._marks = dict.fromkeys(known, ())

    def send(self, channel: Channel) -> None:
        """A message that says whether they fit, and then the entries."""
        os.chmod(self._root, os.stat(self._root).st_mode | 0o700)
        now = dict(trees.scan(self._root, trees.GIT))
        new = [path for path, status in now.items() if path not in self._marks and not stat.S_ISDIR(status.st_mode)]
        tracked = self._tracked(new)
        unwanted = self._unwanted(new) - tracked
        wanted = {path: status for path, status in now.items() if path not in unwanted}
        changed = {path: status for path, status in wanted.items() if self._marks.get(path) != _mark(status)}
        if unwanted:
            holding = {folder for path in new if path not in unwanted for folder in _folders_of(path)}
            emptied = {folder for path in unwanted for folder in _folders_of(path)} - holding - self._marks.keys()
            changed = {path: status for path, status in changed.items() if path not in emptied}
        gone = [path for path in self._marks if path not in now and _in_folder(path, now)]
        size = sum(status.st_size for status in changed.values() if stat.S_ISREG(status.st_mode))
        if size > trees.MAX_BYTES or len(changed) + len(gone) > trees.MAX_ENTRIES:
            return channel.send({"fits": False})
        channel.send({"fits": True, "tracked": sorted(tracked)}, flush=False)
        for path in gone:
            channel.send({"path": path, "kind": "gone"}, flush=False)
        trees.send_entries(channel, self._root, changed.items())
        self._marks = {path: _mark(status) for path, status in now.items() if path in changed or path in self._marks}
        return None

    def _tracked(self, new: list[str]) -> set[str]:
        """The new files in the agent's index, which belong in the patch even if git ignores them."""
        if not new or not self._is_repository:
            return set()
        return self._git("ls-files", "-z", index=os.path.join(self._root, trees.GIT, "index")).intersection(new)

    def _unwanted(self, new: list[str]) -> set[str]:
        """Such as installed dependencies, which no patch would hold."""
        if new and self._is_repository:
            paths = (f"./{path}" for path in new)
            return {p.removeprefix("./") for p in self._git("check-ignore", "--no-index", "-z", "--stdin", paths=paths)}
        return {path for path in new if path.startswith(_CACHES)}

    def _git(self, *arguments: str, paths: Iterable[str] = (), index: str = "") -> set[str]:
        """With a git folder of its own, so that the agent's configuration does not count."""
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": self._git_dir, "GIT_WORK_TREE": "."}
        done = subprocess.run(
            ["git", *arguments],
            input=os.fsencode("".join(f"{path}\0" for path in paths)),
            cwd=self._root,
            env=env | ({"GIT_INDEX_FILE": index} if index else {}),
            capture_output=True,
        )
        return set(os.fsdecode(done.stdout).split("\0")[:-1])


def make_git_dir(folder: str, config: str) -> str:
    for name in ("objects", "refs"):
        os.makedirs(os.path.join(folder, name), exist_ok=True)
    for name, text in (("HEAD", "ref: refs/heads/main\n"), ("config", config)):
        with open(os.path.join(folder, name), "w") as file:
            file.write(text)
    return folder


def _mark(status: os.stat_result) -> _Mark:
    if stat.S_ISDIR(status.st_mode):
        return (stat.S_IFDIR,)
    return status.st_mode, status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def _folders_of(path: str) -> Iterable[str]:
    while path := os.path.dirname(path):
        yield path


def _in_folder(path: str, now: dict[str, os.stat_result]) -> bool:
    """Otherwise it goes with the folder that held it."""
    folder = os.path.dirname(path)
    return not folder or (folder in now and stat.S_ISDIR(now[folder].st_mode))
