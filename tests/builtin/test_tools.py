import asyncio
import codecs
import json
import os
import subprocess
import sys
import tracemalloc

import psutil
import pytest

from terret.runtimes.builtin.settings import TOOL_NAMES
from terret.runtimes.builtin.tools.shell import Shell
from terret.runtimes.builtin.tools.toolbox import Toolbox, headline
from tests.support.user import write_files


class Tools:
    def __init__(self, folder, env, runner):
        self.runner = runner
        self.box = Toolbox(folder, TOOL_NAMES, Shell(env))

    def call(self, name, failed, arguments):
        result = self.runner.run(self.box.call(name, arguments))
        assert result.failed == failed, result.text
        return result.text

    def ok(self, name, **arguments):
        return self.call(name, False, arguments)

    def error(self, name, **arguments):
        return self.call(name, True, arguments)


@pytest.fixture
def repo(user):
    return user.repo({".gitignore": "build/\n*.log\n"})


@pytest.fixture
def tools(user, repo):
    with asyncio.Runner() as runner:
        tools = Tools(repo, user.env, runner)
        yield tools
        tools.box.shell.close()
        runner.run(asyncio.sleep(0.01))


def ends(pid):
    try:
        for _ in range(500):
            if psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE:
                return True
            asyncio.run(asyncio.sleep(0.01))
    except psutil.NoSuchProcess:
        return True
    return False


def peak_bytes(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("read_file", {}, "path: Field required"),
        ("read_file", {"path": 3}, "path: Input should be a valid string"),
        ("shell", {"command": "touch ran", "cwd": "/"}, "shell takes a JSON object with command, timeout"),
        ("shell", {"command": "touch ran", "timeout": 0}, "timeout: Input should be greater"),
        ("shell", {"command": "touch ran\0"}, "null"),
        ("read_file", {"path": "a\0b"}, "null"),
        ("read_file", {"path": "nowhere"}, "nowhere: No such file"),
        ("search", {"pattern": "x", "path": "nowhere"}, "nowhere: No such file"),
        ("glob", {"pattern": "*", "path": "nowhere"}, "not a folder"),
        ("write_file", {"path": ".", "content": ""}, "not a regular file"),
        ("bash", {"command": "touch ran"}, "The tools are: read_file, write_file"),
    ],
)
def test_a_bad_call_is_an_error_for_the_model(tools, repo, name, arguments, expected):
    assert expected in tools.error(name, **arguments)
    assert not (repo / "ran").exists()


def test_a_tool_that_is_not_offered_does_not_run(tools, repo):
    tools.box.names = ["read_file"]
    assert "no tool 'shell'" in tools.error("shell", command="touch ran")
    assert not (repo / "ran").exists()


def test_titles_are_one_short_line():
    assert headline("shell", {"command": "make\n  test"}) == ("execute", "make test")
    assert headline("edit_file", {"path": "a.py"}) == ("edit", "Edit a.py")
    assert headline("read_file", {}) == ("read", "read_file")
    assert len(headline("shell", {"command": "x" * 9999})[1]) == 120


def test_pages_add_up_to_the_file(tools, repo):
    text = "".join(f"line {n} {'x' * 60}\n" for n in range(3000))
    (repo / "long.txt").write_text(text)
    pages, offset = [], 1
    while offset:
        page, _, footer = tools.ok("read_file", path="long.txt", offset=offset).partition("\n[Lines ")
        pages.append(page)
        offset = footer and int(footer.split("offset=")[1].rstrip(".]"))
    assert "".join(pages) == text
    assert max(map(len, pages)) <= 50_000
    assert tools.ok("read_file", path="long.txt", offset=3, limit=1).startswith(f"line 2 {'x' * 60}\n\n[Lines 3-3.")
    assert "only 3000 lines" in tools.error("read_file", path="long.txt", offset=3001)


def test_a_huge_line_is_read_and_searched_in_bounded_memory(tools, repo):
    (repo / "min.js").write_bytes(b"x" * 30_000_000 + b"\nxy\n")
    text, peak = peak_bytes(lambda: tools.ok("read_file", path="min.js") + tools.ok("search", pattern="^x"))
    assert "more characters in this line]\nxy\n" in text
    assert text.endswith(" [...]\nmin.js:2:xy")
    assert peak < 10_000_000


def test_what_is_not_text_is_named_and_not_waited_for(tools, repo):
    write_files(repo, {"a.png": b"\x89PNG\0\0", "empty": "", "src/a.py": ""})
    os.mkfifo(repo / "pipe")
    assert "binary file of 6 bytes" in tools.error("read_file", path="a.png")
    assert "binary" in tools.error("edit_file", path="a.png", old_string="PNG", new_string="GIF")
    assert "not a regular file" in tools.error("read_file", path="pipe")
    assert "not a regular file" in tools.error("write_file", path="pipe", content="")
    assert "not a regular file" in tools.error("edit_file", path="pipe", old_string="a", new_string="b")
    assert tools.ok("search", pattern="PNG") == "No matches."
    assert tools.ok("read_file", path="empty") == "[The file is empty.]"
    assert tools.ok("read_file", path=".").endswith("empty\npipe\nsrc/")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("mark", "codec"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_a_file_keeps_its_form_and_mode(tools, repo, mark, codec, newline):
    def stored(text):
        return mark + text.replace("\n", newline).encode(codec)

    path = repo / "é f.txt"
    path.write_bytes(stored("één\ntwo\nthree"))
    path.chmod(0o751)
    assert tools.ok("read_file", path=path.name) == "één\ntwo\nthree"
    assert "at line 1" in tools.ok("edit_file", path=path.name, old_string="\ntwo\nthree", new_string="\n\\1\n3")
    assert path.read_bytes() == stored("één\n\\1\n3")
    tools.ok("write_file", path=path.name, content="new\ntext\n")
    assert path.read_bytes() == stored("new\ntext\n")
    assert path.stat().st_mode & 0o777 == 0o751


def test_an_edit_keeps_mixed_line_ends_foreign_bytes_and_links(tools, repo):
    (repo / "a").write_bytes(b"caf\xe9\r\none\ntwo\n")
    (repo / "link").symlink_to("a")
    tools.ok("edit_file", path="link", old_string="one", new_string="1")
    assert (repo / "a").read_bytes() == b"caf\xe9\r\n1\ntwo\n"
    assert (repo / "link").is_symlink()


def test_an_ambiguous_edit_changes_nothing(tools, repo):
    (repo / "a").write_text("x\nx\nx\n")
    assert "lines 1 and 2" in tools.error("edit_file", path="a", old_string="x\nx", new_string="y")
    assert (repo / "a").read_text() == "x\nx\nx\n"
    assert "3 places" in tools.ok("edit_file", path="a", old_string="x", new_string="y", replace_all=True)
    assert (repo / "a").read_text() == "y\ny\ny\n"


@pytest.mark.parametrize("old", ["def add(a, b):\n    return a - b", "def add(a,b):\n  return a-b"])
def test_an_edit_that_misses_shows_the_nearest_text(tools, repo, old):
    (repo / "a.py").write_text("import os\n\ndef add(a, b):\n\treturn a - b\n")
    text = tools.error("edit_file", path="a.py", old_string=old, new_string="")
    assert text.endswith("from line 3:\ndef add(a, b):\n\treturn a - b")


def test_a_read_only_file_system_is_an_error_for_the_model(repo):
    program = """
import asyncio, json, pathlib
from terret.runtimes.builtin.tools.toolbox import Shell, Toolbox
box = Toolbox(pathlib.Path.cwd(), ["write_file", "edit_file"], Shell({}))
calls = {"write_file": {"path": "new/a", "content": ""}}
calls["edit_file"] = {"path": ".gitignore", "old_string": "log", "new_string": ""}
print(json.dumps([asyncio.run(box.call(*call)).text for call in calls.items()]))
"""
    command = ["bwrap", "--unshare-user", "--ro-bind", "/", "/", sys.executable, "-c", program]
    texts = json.loads(subprocess.run(command, cwd=repo, stdout=subprocess.PIPE, check=True).stdout)
    assert ["cannot be written: Read-only file system" in text for text in texts] == [True, True]


@pytest.fixture
def tree(user, repo):
    names = ["a.py", "gone.py", "src/b.py", "src/[id]/é c.ts", "src/x.log", "build/lib/d.py"]
    write_files(repo, dict.fromkeys(names, "hay\nNeedle 42\n"))
    user.commit(repo)
    (repo / "gone.py").unlink()
    write_files(repo, {"src/new.tsx": "needle\n", "nested/n.py": "Needle 1\n"})
    user.git(repo / "nested", "init", "-q")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"pattern": "*.py"}, ["a.py", "nested/n.py", "src/b.py"]),
        ({"pattern": "**/*.py"}, ["a.py", "nested/n.py", "src/b.py"]),
        ({"pattern": "./*.py"}, ["a.py"]),
        ({"pattern": "src/*"}, ["src/b.py", "src/new.tsx"]),
        ({"pattern": "src/**/*.{ts,tsx}"}, ["src/[id]/é c.ts", "src/new.tsx"]),
        ({"pattern": "src/[id]/*"}, ["src/[id]/é c.ts"]),
        ({"pattern": "*.py", "path": "src"}, ["src/b.py"]),
        ({"pattern": "*.py", "path": "build/lib"}, ["build/lib/d.py"]),
        ({"pattern": "build/**"}, ["build/lib/d.py"]),
        ({"pattern": "*.log"}, ["No files match."]),
        ({"pattern": "nowhere/*"}, ["No files match."]),
    ],
)
def test_glob(tools, tree, arguments, expected):
    assert tools.ok("glob", **arguments).split("\n") == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"pattern": r"Needle \d+"}, ["a.py:2", "nested/n.py:1", "src/[id]/é c.ts:2", "src/b.py:2"]),
        (
            {"pattern": "needle", "path": "src", "ignore_case": True},
            ["src/[id]/é c.ts:2", "src/b.py:2", "src/new.tsx:1"],
        ),
        ({"pattern": "[Nn]eedle", "glob": "*.{ts,tsx}"}, ["src/[id]/é c.ts:2", "src/new.tsx:1"]),
        ({"pattern": "hay", "path": "build"}, ["build/lib/d.py:1"]),
        ({"pattern": "hay", "path": "src/x.log"}, ["src/x.log:1"]),
        ({"pattern": "--help"}, ["No matches."]),
    ],
)
def test_search(tools, tree, arguments, expected):
    assert sorted(line.rsplit(":", 1)[0] for line in tools.ok("search", **arguments).split("\n")) == expected


def test_finding_works_outside_a_repository(tools, tmp_path):
    write_files(tmp_path, {"skill/notes/a.md": "text\n"})
    assert tools.ok("glob", pattern=f"{tmp_path}/skill/**/*.md") == f"{tmp_path}/skill/notes/a.md"
    assert tools.ok("search", pattern="tex", path=f"{tmp_path}/skill") == f"{tmp_path}/skill/notes/a.md:1:text"


def test_finding_is_bounded_and_always_encodable(tools, repo):
    write_files(repo, {f"many/{n}.txt": "hit\n" * 100 for n in range(400)} | {os.fsdecode(b"caf\xe9.c"): ""})
    assert tools.ok("glob", pattern="*.txt").split("\n")[300:] == [
        "[Only the first 300 files are shown. Narrow the pattern.]"
    ]
    assert tools.ok("search", pattern="hit").split("\n")[200:] == [
        "[Only the first 200 matches are shown. Narrow the search.]"
    ]
    assert tools.ok("glob", pattern="*.c") == "caf?.c"
    assert "parenthes" in tools.error("search", pattern="f(")


def test_a_command_gives_both_streams_and_its_exit_code(tools, repo):
    assert tools.ok("shell", command="pwd") == f"{repo}\n[Exit code 0.]"
    assert tools.error("shell", command="echo out; echo err >&2; exit 3") == "out\nerr\n[Exit code 3.]"
    assert tools.error("shell", command="kill -9 $$") == "[Exit code 137: killed by signal 9.]"
    assert tools.ok("shell", command="cat") == "[Exit code 0.]"


def test_output_is_made_readable(tools):
    assert tools.ok("shell", command=r"printf '1%%\r\e[32m100%%\e[0m\r\n'") == "100%\n[Exit code 0.]"
    assert tools.ok("shell", command="head -c 5000 /dev/urandom") == "[5,000 bytes of binary output]\n[Exit code 0.]"


def test_long_output_keeps_its_head_and_tail(tools):
    text = tools.ok("shell", command="seq 100000")
    assert text.startswith("1\n2\n")
    assert text.endswith("\n100000\n[Exit code 0.]")
    assert "558,895 bytes cut" in text
    assert len(text) < 30_200


def test_endless_output_is_stopped_in_bounded_memory(tools):
    text, peak = peak_bytes(lambda: tools.error("shell", command="yes"))
    assert text.endswith("stopped after 100 MB of output.]")
    assert peak < 10_000_000


def test_a_timeout_keeps_the_output_and_ends_every_child(tools):
    text = tools.error(
        "shell", command="setsid sleep 99 & echo $!; (timeout 99 sleep 99 & echo $!); sleep 99", timeout=1
    )
    *children, status = text.split("\n")
    assert "timed out after 1 seconds" in status
    assert [ends(pid) for pid in children] == [True, True]


def test_a_background_job_does_not_hold_the_call_and_lives_until_the_end(tools, repo):
    job = "until [ -e go ]; do sleep 0.05; done; seq 100000; touch done; sleep 999"
    pid, status = tools.ok("shell", command=f"({job}) & echo $!").split("\n")
    assert "background process still runs" in status
    tools.ok("shell", command="touch go; until [ -e done ]; do sleep 0.05; done", timeout=20)
    tools.box.shell.close()
    assert ends(pid)
