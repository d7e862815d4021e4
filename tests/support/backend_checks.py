"""What every sandboxing backend must do. Each check takes a backend and an empty folder."""

import contextlib
import os
import subprocess
from pathlib import Path

from terret.backends.capture import capture_patch
from terret.backends.own_python import interpreter
from terret.backends.patch import read_changes
from terret.backends.sandbox import Launch, Limits, Mount
from terret.backends.sandbox_settings import SandboxSettings
from terret.backends.surroundings import Surroundings
from terret.backends.toolchains import find_toolchains
from terret.backends.workspace import Copy, create_workspace, furnish, hold_back, restore_copy
from terret.base.git import find_repository
from tests.support.running import wait_for
from tests.support.user import User, write_files

PIPES = (subprocess.PIPE, subprocess.PIPE, subprocess.PIPE)


def plain_launch(backend, folder, argv, mounts=(), env=None, **limits):
    for name in ("work", "scratch"):
        (folder / name).mkdir(exist_ok=True)
    python = find_toolchains({"PATH": ""}, folder, [interpreter()]).mounts if backend.image_python is None else ()
    mounts = [*python, Mount(folder / "work", Path("/work"), "write"), *mounts]
    env = {"PATH": "/usr/bin:/bin", "HOME": "/work", "LANG": "C.UTF-8"} | (env or {})
    return Launch(argv, Path("/work"), env, mounts, folder / "scratch", Limits(**limits))


@contextlib.contextmanager
def _started(backend, launch, streams=PIPES, door=None):
    process = backend.start(launch, streams, door)
    with process.popen:
        try:
            yield process
        finally:
            process.kill()
    assert process.fault() is None


def a_command_gets_its_streams_variables_and_mounts_and_nothing_else(backend, folder):
    write_files(folder, {"shown/a": "A", "one": "1", "work/old": "old", "work/gone": ""})
    mounts = [Mount(folder / "shown", Path("/work/in/shown")), Mount(folder / "one", Path("/terret/one"))]
    script = """
        cat; echo "$1 $TEXT $PWD"; cat in/shown/a /terret/one; echo
        for path in in/shown/a in/shown/new /terret/one /new; do (echo x >$path) 2>/dev/null && echo wrote $path; done
        env | grep -v -e ^PWD= -e ^SHLVL= -e ^_= | cut -d= -f1 | sort | xargs
        grep -e CapEff -e NoNewPrivs /proc/self/status | xargs; ls /var/run/secrets 2>/dev/null
        echo new >old; rm gone; echo problem >/dev/stderr; exit 3
    """
    argv, env = ["sh", "-c", script, "sh", "$(HOME) $$"], {"TEXT": "$(PATH) é"}
    with _started(backend, plain_launch(backend, folder, argv, mounts, env)) as process:
        process.popen.stdin.write(b"\xff\0typed\n")
        process.popen.stdin.close()
        assert process.popen.stdout.read().split(b"\n") == [
            *(b"\xff\0typed", "$(HOME) $$ $(PATH) é /work".encode(), b"A1"),
            b"HOME LANG PATH TEXT",
            *(b"CapEff: 0000000000000000 NoNewPrivs: 1", b""),
        ]
        assert (process.popen.stderr.read(), process.popen.wait()) == (b"problem\n", 3)
    assert (folder / "work/old").read_text() == "new\n" and not (folder / "work/gone").exists()
    assert os.listdir(folder / "shown") == ["a"]


def a_door_and_shells_work_until_it_is_killed_and_its_work_is_kept(backend, folder):
    with contextlib.closing(backend.open_door()) as door:
        knock = f"exec 3<>/dev/tcp/{door.url.removeprefix('http://').replace(':', '/')}; echo knock >&3; cat <&3 >heard"
        argv = ["bash", "-c", f"{knock}; echo ready; sleep 600"]
        launch = plain_launch(backend, folder, argv, env={"MARK": "same"}, processes=8)
        with _started(backend, launch, door=door) as process:
            early = process.open_shell()
            with door.listener().accept()[0] as visitor:
                assert visitor.recv(100) == b"knock\n"
                visitor.sendall(b"who")
            assert process.popen.stdout.readline() == b"ready\n"
            with early, early.makefile("rb") as answer:
                early.sendall(b"cat heard; echo $MARK; exit\n")
                assert answer.read() == b"whosame\n"
            assert process.overrun() is None and process.popen.poll() is None
            with process.open_shell() as shell:
                shell.sendall(b"for n in 1 2 3 4 5 6 7 8 9; do sleep 600 & done; wait\n")
                assert wait_for(process.overrun).startswith("8 processes")
                process.kill()
                assert process.popen.poll() and shell.recv(1) == process.popen.stdout.read() == b""
    assert (folder / "work/heard").read_text() == "who"


def a_missing_program_is_named_in_the_log(backend, folder):
    with open(folder / "log", "a+b") as log:
        launch = plain_launch(backend, folder, ["no-such-program"])
        with _started(backend, launch, (subprocess.DEVNULL, log, log)) as process:
            assert process.popen.wait() == 127
    assert (folder / "log").read_text() == "no-such-program: No such file or directory\n"


_BEFORE = {
    **dict.fromkeys(("same", "edited", "committed", "deleted", "script", "to-link", "to-folder"), "old\n"),
    **dict.fromkeys(("to-file/a", "tree/a/b", "hooks/held", "swapped/held"), "old\n"),
    ".gitignore": "*.log\nnode_modules/\n",
}
_WORK = r"""
    set -e; test ! -e hooks/held; test -z "$(git status --porcelain)"; git log --oneline | grep -q Change
    echo new >committed; git commit -qam Mine
    touch -r edited /tmp/time; echo new >edited; touch -r /tmp/time edited
    rm -r deleted tree to-link to-folder to-file swapped; chmod +x script
    ln -s /etc/passwd to-link; mkdir to-folder; echo new >to-folder/a; echo new >to-file; ln -s OUTSIDE swapped
    printf '\0\377' >"$(printf 'odd\n\351')"; echo new >locked; chmod 0 locked; mkfifo pipe
    mkdir -p node_modules/x; echo no >node_modules/x/a; echo no >left.log; echo yes >forced.log; git add -f forced.log
    git init -q nested; echo new >nested/a
    git config core.fsmonitor 'touch OUTSIDE/ran'; git config filter.x.clean 'touch OUTSIDE/ran'
    echo '* filter=x' >.gitattributes
"""


def the_patch_holds_all_the_work_and_none_of_it_reaches_outside(backend, folder):
    repo, copy, outside = User(folder).repo(_BEFORE), Copy(folder / "copy"), folder / "outside"
    outside.mkdir()
    os.utime(repo / "edited", (10**9, 10**9))  # git rereads a file that is as new as its index, whatever its times say
    workspace = create_workspace(find_repository(repo), Path(), folder / "store", copy)
    furnish(workspace, copy, backend, [])
    hold_back(copy, ["hooks/held", "swapped/held"])
    launch = Surroundings(workspace, copy, backend, SandboxSettings()).launch(
        ["sh", "-c", _WORK.replace("OUTSIDE", str(outside))], {}
    )
    with _started(backend, launch) as process:
        assert (process.popen.stderr.read(), process.popen.wait()) == (b"", 0)
    capture_patch(workspace, copy, backend, [], patch := folder / "patch")

    changes = read_changes(patch)
    assert {status: {c.path for c in changes if c.status == status} for status in ("added", "modified", "deleted")} == {
        "added": {".gitattributes", "forced.log", "locked", "nested/a", "odd\n\udce9"}
        | {"swapped", "to-file", "to-folder/a"},
        "modified": {"committed", "edited", "script", "to-link"},
        "deleted": {"deleted", "swapped/held", "to-file/a", "to-folder", "tree/a/b"},
    }
    restore_copy(workspace, rebuilt := Copy(folder / "rebuilt"), patch)
    assert os.readlink(rebuilt.files / "to-link") == "/etc/passwd" and os.access(rebuilt.files / "script", os.X_OK)
    assert (rebuilt.files / "odd\n\udce9").read_bytes() == b"\0\xff"
    assert os.listdir(outside) == []


CHECKS = (
    a_command_gets_its_streams_variables_and_mounts_and_nothing_else,
    a_door_and_shells_work_until_it_is_killed_and_its_work_is_kept,
    a_missing_program_is_named_in_the_log,
    the_patch_holds_all_the_work_and_none_of_it_reaches_outside,
)
