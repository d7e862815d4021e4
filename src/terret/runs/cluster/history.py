"""A repository's recent history as plain data, and a `.git` made from that. No file of the user's `.git` travels."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from terret.backends.snapshot import PLAIN_GIT, make_git_dir
from terret.backends.workspace import Workspace
from terret.base.errors import RunError, TerretError
from terret.base.files import crosses_link
from terret.base.git import git, git_line, split_paths
from terret.runs.cluster.parcel import INDEX, PACK, REPOSITORY, History

COMMITS = 50
_GITLINK = "160000"
_OBJECT = re.compile(r"[0-9a-f]{40}([0-9a-f]{24})?")
_REF = re.compile(r"refs/(heads|tags)/[^\x00- \x7f]+")


def write_history(workspace: Workspace, parcel: Path, keys: Sequence[str]) -> History:
    """The last commits of HEAD, and the index. If one of `keys` is in an older commit, HEAD goes alone."""
    saved = workspace.store / "history"
    env = PLAIN_GIT | {"GIT_DIR": str(saved), "GIT_OBJECT_DIRECTORY": str(workspace.snapshot.borrowed[0])}
    index = git(parcel, "ls-files", "-z", "--stage", env=env)
    staged = [entry.split(" ")[1] for entry in split_paths(index) if not entry.startswith(_GITLINK)]
    for depth in (COMMITS, 1):
        lines = git_line(parcel, "log", f"-{depth}", "--format=%H %P", "HEAD", "--", env=env, check=False).splitlines()
        parents = {commit: others for commit, *others in map(str.split, lines)}
        wanted = "".join(f"{name}\n" for name in (*parents, *staged)).encode()
        listing = ("rev-list", "--objects", "--no-walk", "--missing=allow-any", "--ignore-missing", "--stdin")
        objects = git(parcel, *listing, stdin=wanted, env=env)
        if not _holds_key(parcel, objects, keys, env):
            break
    else:
        message = "The last commit, or a staged file, holds a model provider's key, which is never sent to a cluster."
        raise RunError("policy-denied", message, "Take the key out of that file, and commit.")
    (parcel / PACK).write_bytes(git(parcel, "pack-objects", "-q", "--stdout", stdin=objects, env=env))
    (parcel / INDEX).write_bytes(index)
    refs = (line.split(" ", 1) for line in os.fsdecode((saved / "packed-refs").read_bytes()).split("\n") if line)
    head = os.fsdecode((saved / "HEAD").read_bytes()).rstrip("\n")
    return History(
        objectFormat=workspace.snapshot.object_format,
        branch=head.removeprefix("ref: ") if head.startswith("ref: ") else None,
        head=next(iter(parents), None),
        refs={name: commit for commit, name in refs if commit in parents},
        shallow=[commit for commit, others in parents.items() if not others or not parents.keys() >= {*others}],
        exclude=os.fsdecode((saved / "info/exclude").read_bytes()),
    )


def rebuild_repository(parcel: Path, history: History) -> None:
    """Raises TerretError. git itself checks each object and each path."""
    root, branch, head = parcel / REPOSITORY, history["branch"], history["head"]
    names = [*history["refs"], *filter(None, [branch])]
    commits = [*history["refs"].values(), *history["shallow"], *([] if branch else [head or ""])]
    well_formed = all(map(_REF.fullmatch, names)) and all(map(_OBJECT.fullmatch, commits))
    if not well_formed or any(".." in name for name in names) or history["objectFormat"] not in ("sha1", "sha256"):
        raise TerretError("bad-upload", "The upload's history is damaged.", "Check the repository with `git fsck`.")
    make_git_dir(root / ".git", history["objectFormat"])
    texts = {
        "HEAD": f"ref: {branch}\n" if branch else f"{head}\n",
        "packed-refs": "".join(f"{commit} {name}\n" for name, commit in sorted(history["refs"].items())),
        "shallow": "".join(f"{commit}\n" for commit in history["shallow"]),
        "info/exclude": history["exclude"],
    }
    for name, text in texts.items():
        if text:
            (root / ".git" / name).write_bytes(os.fsencode(text))
    (root / ".git/objects/pack").mkdir()
    pack = (parcel / PACK).rename(root / ".git/objects/pack/pack-sent.pack")
    git(root, "index-pack", str(pack), env=PLAIN_GIT)
    git(root, "update-index", "-z", "--index-info", stdin=(parcel / INDEX).read_bytes(), env=PLAIN_GIT)
    git(root, "update-index", "-q", "--refresh", env=PLAIN_GIT, check=False)
    for entry in split_paths(git(root, "ls-files", "-z", "--stage", env=PLAIN_GIT)):
        path = entry.partition("\t")[2]
        if entry.startswith(_GITLINK) and not crosses_link(root, path) and (root / path).is_dir():
            make_git_dir(root / path / ".git", history["objectFormat"])  # or a copy would leave its files out


def _holds_key(folder: Path, objects: bytes, keys: Sequence[str], env: dict[str, str]) -> bool:
    if not keys:
        return False
    names, wanted = folder / "objects", [key.encode() for key in keys]
    names.write_bytes(b"".join(line.partition(b" ")[0] + b"\n" for line in objects.splitlines()))
    command, environment = ["git", "cat-file", "--batch"], {"PATH": os.environ.get("PATH", os.defpath), **env}
    with (
        open(names, "rb") as listed,
        subprocess.Popen(command, stdin=listed, stdout=subprocess.PIPE, env=environment) as reader,
    ):
        names.unlink()
        assert reader.stdout
        text = b""
        while chunk := reader.stdout.read(1024 * 1024):
            text = text[-max(map(len, wanted)) :] + chunk
            if any(key in text for key in wanted):
                reader.kill()
                return True
    return False
