"""Taking the patch. It happens in a fresh sandbox, so nothing that the agent wrote is ever run or followed outside.

Files that came back from a pod need none: they are at rest, hold no `.git` of the agent's, and no link is followed.
"""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from terret.backends.listing import private_folders
from terret.backends.sandbox import Backend, Launch, Mount
from terret.backends.snapshot import join_paths, make_raw_git_dir
from terret.backends.toolchains import find_toolchains
from terret.backends.unsandboxed import Unsandboxed
from terret.backends.workspace import Copy, Workspace
from terret.base.errors import RunError
from terret.base.files import crosses_link, remove_tree

_TIMEOUT_SECONDS = 900

# A nested .git would turn its folder into a bare pointer, and lose the files. The agent's index is only read, for
# ignored files that it added by force. The arguments exclude paths whatever .gitignore the agent wrote.
# git compares whole seconds, so it would miss a backdated edit from the second in which the copy was made.
_SCRIPT = r"""
set -e
tree=$1 held=$2 files=$3
shift 3
chmod u+rwx "$files"
cd "$files"
find . -type d ! -perm -700 -exec chmod u+rwx {} \; -o -type f ! -perm -400 -exec chmod u+r {} \; \
    -o \( -type p -o -type s \) -exec rm -f {} \;
find . -mindepth 2 -name .git -prune -exec rm -rf {} +
[ ! -f "$GIT_DIR/index" ] || find . -type f -cnewer "$GIT_DIR/index" ! -newer "$GIT_DIR/index" -exec touch -c {} + || :
xargs -0 sh -c 'for path; do
    [ -e "$path" ] || [ -L "$path" ] || { mkdir -p "./$(dirname "./$path")" && cp -Pp "$0/$path" "./$path"; } || :
done' "$held" <"$GIT_DIR/held"
git update-index -q --refresh >/dev/null || :
git add --update
git ls-files -z --others --exclude-standard -- "$@" >"$GIT_DIR/new"
git update-index -z --add --replace --stdin <"$GIT_DIR/new"
GIT_INDEX_FILE=.git/index git ls-files -z --cached --ignored --exclude-standard -- "$@" 2>/dev/null |
    xargs -0 sh -c 'for path; do [ ! -f "$path" ] || printf "%s\0" "$path"; done' sh |
    git update-index -z --add --replace --stdin || :
git diff-index --cached --patch --binary --full-index --no-renames "$tree"
"""


def capture_patch(workspace: Workspace, copy: Copy, backend: Backend, ignored: Sequence[str], patch: Path) -> list[str]:
    """Writes the difference between the snapshot and the copy to `patch`, and returns git's warnings."""
    backend = Unsandboxed() if (returned := backend.image_python is not None) else backend
    scratch = copy.place / "capture"
    remove_tree(scratch)
    scratch.mkdir()
    copy.held.mkdir(exist_ok=True)
    files = Mount(copy.files, Path("/terret/files"), "write")
    git_dir = Mount(copy.git_dir, Path("/terret/git"), "write")
    held = Mount(copy.held, Path("/terret/held"))
    objects = [Mount(workspace.snapshot.objects, Path("/terret/snapshot")), *workspace.object_mounts()]
    objects = [mount for mount in objects if mount.source.is_dir()]

    env = make_raw_git_dir(copy.git_dir, workspace.snapshot.object_format, map(backend.seen, objects))
    (copy.git_dir / "index.lock").unlink(missing_ok=True)
    (copy.git_dir / "info/exclude").write_bytes((workspace.store / "history/info/exclude").read_bytes())
    held_files = [path.relative_to(copy.held) for path in copy.held.rglob("*") if path.is_symlink() or path.is_file()]
    held_files = [path for path in held_files if not (returned and crosses_link(copy.files, path))]
    (copy.git_dir / "held").write_bytes(join_paths([str(path) for path in held_files]))
    toolchains = find_toolchains(os.environ, workspace.root, [])
    # A program that came with the repository must not stand in for git, so the copy's own folders leave PATH.
    path = [
        entry for entry in toolchains.env["PATH"].split(os.pathsep) if not Path(entry).is_relative_to(workspace.root)
    ]
    env |= {"GIT_DIR": str(backend.seen(git_dir)), "HOME": "/nonexistent", "PATH": os.pathsep.join(path)}

    exclusions = [f":(exclude,literal){path}" for path in (*private_folders(workspace.root), *ignored)]
    places = [workspace.snapshot.tree, str(backend.seen(held)), str(backend.seen(files))]
    mounts = [*toolchains.mounts, *objects, files, git_dir, held]
    launch = Launch(["/bin/sh", "-c", _SCRIPT, "sh", *places, *exclusions], Path("/"), env, mounts, scratch)
    draft = scratch / "patch"
    with open(draft, "wb") as output, open(scratch / "errors", "w+b") as errors:
        process = backend.start(launch, (subprocess.DEVNULL, output, errors))
        try:
            code = process.popen.wait(_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            code = -1
        finally:
            process.kill()
        os.fsync(output.fileno())
        errors.seek(0)
        messages = errors.read(2000).decode(errors="replace").strip()
    if code:
        raise RunError(
            "integration",
            f"The patch could not be taken: {messages or 'it took too long'}",
            f"Mend that, and `terret runs diff` tries again. The agent's files are kept in {copy.files}; do not run "
            "git there, as its configuration is the agent's.",
        )
    os.replace(draft, patch)
    return [f"Taking the patch: {line}" for line in messages.splitlines()]
