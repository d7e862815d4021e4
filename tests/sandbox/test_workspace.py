import os
import shutil
import sys

import pytest

from tests.support.user import write_files


def run_shell(user, folder, command, *options, **more):
    model = user.steps({"shell": command})
    return user.json("run", "Go", "--model", model, "--apply", "--yes", *options, cwd=folder, **more)


@pytest.mark.slow
def test_every_kind_of_change_comes_back_and_the_users_own_work_does_not(user):
    files = {"gone": "x\n", "mode.sh": "x\n", "image.png": b"\x89PNG\0\1", "crlf.txt": b"a\r\n", "mine": "old\n"}
    files |= {".gitattributes": "* text=auto\n", "to-folder": "x\n", "to-link/x": "x\n", "a": "1\n", "b": "2\n"}
    repo = user.repo(files | {"deleted-by-me": "x\n", "forced.log": "x\n"}, name="my café")
    (repo / "deleted-by-me").unlink()
    write_files(repo, {"mine": "uncommitted\n", "untracked é.txt": "u\n", ".gitignore": "*.log\n"})
    user.git(repo, "tag", "v1")
    command = r"""
        { pwd; cat mine 'untracked é.txt'; ls deleted-by-me; git describe --tags; git branch --show-current; } > seen
        git rm -q gone; git commit -qm 'Remove it'; chmod +x mode.sh; printf '\0\377' >> image.png
        printf 'b\r\n' >> crlf.txt; echo y >> forced.log; echo n > new.log; touch added.log; git add -f added.log
        mkdir __pycache__; touch __pycache__/a.pyc
        rm -r to-folder to-link; mkdir to-folder; echo y > to-folder/y; ln -s a to-link; mv a b
        echo q > 'sp ace "quoted" ü'; echo l > "$(printf 'latin\351')"; echo d > ./-dash
    """
    receipt = run_shell(user, repo, command, "--verify", "test -x mode.sh -a -L to-link && git log -1 --format=%s")
    assert sorted(receipt["changedFiles"]) == [
        *(
            "-dash",
            "a",
            "added.log",
            "b",
            "crlf.txt",
            "forced.log",
            "gone",
            "image.png",
            "latin\udce9",
            "mode.sh",
            "seen",
        ),
        *('sp ace "quoted" ü', "to-folder", "to-folder/y", "to-link", "to-link/x"),
    ]
    assert (repo / "seen").read_text() == f"{repo}\nuncommitted\nu\nv1\nmain\n"
    assert (repo / "image.png").read_bytes() == b"\x89PNG\0\1\0\xff" and (
        repo / "crlf.txt"
    ).read_bytes() == b"a\r\nb\r\n"
    assert os.access(repo / "mode.sh", os.X_OK) and os.readlink(repo / "to-link") == "a"
    assert (repo / "b").read_text() == "1\n" and not (repo / "gone").exists()
    assert receipt["verification"]["tail"] == "Change" == user.git(repo, "log", "-1", "--format=%s").strip()
    assert "latin" in user.terret("runs", "show", receipt["id"]).stdout


@pytest.mark.parametrize("files", [{}, {"a.txt": "a\n"}], ids=["empty", "with-a-file"])
@pytest.mark.slow
def test_a_repository_with_no_commit(user, files):
    repo = user.repo(files, commit=False)
    receipt = run_shell(user, repo, "echo b >> a.txt && git add . && git commit -m first", "--verify", "grep b a.txt")
    assert (repo / "a.txt").read_text() == files.get("a.txt", "") + "b\n" and receipt["warnings"] == []


@pytest.mark.slow
def test_a_linked_worktree_of_a_shallow_sha256_clone_with_a_detached_head(user):
    user.env["GIT_DEFAULT_HASH"] = "sha256"
    origin = user.repo({"sub/a.txt": "a\n"}, name="origin")
    user.commit(origin, "Second")
    user.git(user.home, "clone", "-q", "--depth=1", f"file://{origin}", "clone")
    tree = user.home / "work tree é"
    user.git(user.home / "clone", "worktree", "add", "-q", "--detach", tree)
    receipt = run_shell(
        user, tree / "sub", "{ git log --format=%s; git status -s -uno; } > seen", "--verify", "cat seen"
    )
    assert receipt["changedFiles"] == ["sub/seen"] and (tree / "sub/seen").read_text() == "Second\n"
    assert [run["id"] for run in user.json("runs", "list", cwd=user.home / "clone")] == [receipt["id"]]


@pytest.mark.slow
def test_submodules_and_a_borrowed_object_folder(user):
    library = user.repo({"lib.py": "v = 1\n", ".gitignore": ".env\n"}, name="library")
    user.git(user.home, "clone", "-q", "--shared", user.repo(name="origin"), "project")
    repo = user.home / "project"
    for name in ("vendor/lib", "absent"):
        user.git(repo, "submodule", "add", "-q", library, name)
    user.commit(repo)
    user.git(repo, "submodule", "deinit", "-q", "-f", "absent")
    write_files(repo, {"vendor/lib/.env": "SECRET", "vendor/lib/new.py": "n\n"})
    command = (
        "{ ls -A vendor/lib; git status -s -uno; git log --format=%s; } > seen 2>&1; echo 'v = 2' > vendor/lib/lib.py"
    )
    receipt = run_shell(user, repo, command, "--verify", "grep 2 vendor/lib/lib.py")
    assert (receipt["changedFiles"], receipt["warnings"]) == (["seen", "vendor/lib/lib.py"], [])
    assert (repo / "seen").read_text() == ".gitignore\nlib.py\nnew.py\nChange\nChange\n"
    assert user.git(repo / "vendor/lib", "status", "--porcelain") == " M lib.py\n?? new.py\n"


@pytest.mark.slow
@pytest.mark.parametrize("overlays", [True, False], ids=["overlays", "old-bubblewrap"])
def test_dependency_folders_are_visible_and_never_changed(nobody, overlays):
    user = nobody
    repo = user.repo({"web/package.json": "{}", "Cargo.toml": "", ".gitignore": "target\nnode_modules\n"})
    write_files(repo, {"web/node_modules/x.js": "node\n", "target/built": "cargo\n"})
    user.run(sys.executable, "-m", "venv", "--without-pip", repo / ".venv")
    if not overlays:
        refuse = 'case "$*" in *--overlay*) echo "bwrap: Unknown option --overlay-src" >&2; exit 1;; esac'
        write_files(user.folder, {"bin/bwrap": f'#!/bin/sh\n{refuse}\nexec {shutil.which("bwrap")} "$@"\n'})
        (user.folder / "bin/bwrap").chmod(0o755)
        user.env["PATH"] = f"{user.folder}/bin:{user.env['PATH']}"
    command = """
        echo more >> web/node_modules/x.js; touch .venv/x; echo '!*' > .gitignore
        { cat web/node_modules/x.js target/built; python -c 'import sys; print(sys.prefix)'; } > seen
        mkdir -p target; echo changed > target/built
    """
    receipt = run_shell(user, repo, command, "--verify", "cat web/node_modules/x.js")
    assert receipt["changedFiles"] == [".gitignore", "seen"] and receipt["verification"]["tail"] == "node"
    assert (repo / "seen").read_text() == "node\nmore\n" + "cargo\n" * overlays + f"{repo}/.venv\n"
    assert (repo / "web/node_modules/x.js").read_text() == "node\n" and (repo / "target/built").read_text() == "cargo\n"
    assert not (repo / ".venv/x").exists()


@pytest.mark.slow
def test_a_merge_on_a_branch_with_a_filtered_file_looks_the_same_in_every_copy(user):
    user.run("git", "config", "--global", "filter.wrap.clean", "base64")
    user.run("git", "config", "--global", "filter.wrap.smudge", "base64 -d")
    repo = user.repo({".gitattributes": "*.bin filter=wrap\n", "m.bin": "real", "a": "0\n"})
    for start, text in ((("-b", "feature"), "1\n"), (("main",), "2\n")):
        user.git(repo, "checkout", "-q", *start)
        write_files(repo, {"a": text})
        os.utime(repo / "m.bin", (1e9, 1e9))
        user.commit(repo)
    user.run("git", "merge", "feature", cwd=repo, code=1)
    check = "git status -s && git rev-parse -q --verify MERGE_HEAD >/dev/null && git show feature:a"
    assert run_shell(user, repo, "true", "--verify", check)["verification"]["tail"] == "UU a\n1"


@pytest.mark.slow
def test_a_home_behind_a_link_with_tools_installed_for_the_user(user):
    (user.folder / "link").symlink_to(user.home)
    home = user.env["HOME"] = str(user.folder / "link")
    user.env["PATH"] = f"{home}/.local/bin:{user.env['PATH']}"
    library = f"{home}/.local/lib/python3.11/site-packages/word"
    write_files(
        user.home, {".local/bin/pytest": f"#!/bin/sh\ncat {library} {home}/project/README.md\n", library: "ran "}
    )
    (user.home / ".local/bin/pytest").chmod(0o755)
    assert run_shell(user, user.repo(), "true", "--verify", "pytest")["verification"]["tail"] == "ran # Project"


@pytest.mark.slow
def test_a_generated_version_file_and_a_package_manager_from_npm_work_and_other_ignored_files_stay_out(user):
    package = ".local/lib/node_modules/pnpm"
    tool = '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../word"\n'
    write_files(user.home, {f"{package}/bin/pnpm": tool, f"{package}/word": "ran\n", ".local/bin/other": ""})
    (user.home / package / "bin/pnpm").chmod(0o755)
    (user.home / ".local/bin/pnpm").symlink_to("../lib/node_modules/pnpm/bin/pnpm")
    user.env["PATH"] = f"{user.home}/.local/bin:/usr/bin:/bin"
    repo = user.repo({".gitignore": "*version.py\n.env\n", "calc/__init__.py": ""})
    write_files(repo, {"calc/_version.py": "V = 1\n", ".env": "SECRET"})
    (repo / "calc/version.py").symlink_to("../.env")
    check = "pnpm; cat calc/*version.py made; ls ~/.local/bin; cat .env"

    receipt = run_shell(user, repo, "cp calc/_version.py made", "--verify", check, code=1)

    assert receipt["verification"]["tail"] == "ran\nV = 1\nV = 1\npnpm\ncat: .env: No such file or directory"
    assert receipt["changedFiles"] == ["made"]
    assert "sandbox.include" in receipt["failure"]["next"]


def test_an_ignored_working_folder_is_refused(user):
    repo = user.repo({".gitignore": "scratch/\n", "scratch/p/a.py": ""})
    assert "git ignores scratch/p" in run_shell(user, repo / "scratch/p", "true", code=1)["failure"]["message"]


@pytest.mark.slow
def test_links_lead_nowhere_outside(user):
    write_files(user.home, {"private/file": "SECRET", "private/pyvenv.cfg": ""})
    repo = user.repo({"was-folder/file": "x", "package.json": "{}", "fake/pyvenv.cfg": f"home = {user.home}/private\n"})
    shutil.rmtree(repo / "was-folder")
    for name in ("was-folder", "node_modules", ".venv"):
        (repo / name).symlink_to(user.home / "private")
    run_shell(user, repo, "cat */file .venv/file ~/private/file > seen")
    assert (repo / "seen").read_text() == ""

    write_files(user.home, {"outside.md": "SECRET"})
    (repo / "AGENTS.md").symlink_to(user.home / "outside.md")
    model = user.script({"when": {"contains": "SECRET"}, "say": "Leaked."}, {"say": "Safe."})
    receipt = user.json("run", "Go", "--model", model, cwd=repo)
    assert receipt["result"] == "Safe." and "AGENTS.md" in receipt["warnings"][0]


@pytest.mark.parametrize("kind", ["tracked", "linked"])
def test_a_state_folder_that_came_with_the_repository_is_refused(user, kind):
    repo = user.repo({".terret/tasks.db": "x"} if kind == "tracked" else None)
    if kind == "linked":
        (repo / ".terret").symlink_to(user.home)
    assert ".terret is tracked by git or is a link" in run_shell(user, repo, "true", code=1)["failure"]["message"]
