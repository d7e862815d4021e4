import os

import pytest

from terret.base.errors import TerretError
from terret.skills.folder import MAX_SKILL_BYTES, MAX_SKILL_ENTRIES, digest_content, read_skill_source
from tests.support.user import write_files


@pytest.fixture
def root(tmp_path):
    files = {
        "root/s/SKILL.md": "One.\nTwo.\n",
        "root/s/é b/c.md": "C",
        "root/.env": "K=1",
        "root-2/SKILL.md": "Outside.",
    }
    write_files(tmp_path, files)
    return tmp_path / "root"


def refusal(root, source="s"):
    with pytest.raises(TerretError) as caught:
        read_skill_source(root, source)
    return caught.value.message


def test_only_a_whole_conversion_of_text_keeps_the_digest():
    assert digest_content(b"caf\xe9\r\nb\r\n") == digest_content(b"caf\xe9\nb\n")
    assert digest_content(b"echo \\\r\nrm x\n") != digest_content(b"echo \\\nrm x\n")
    assert digest_content(b"\0\r\n") != digest_content(b"\0\n")


def test_local_state_and_credentials_are_no_part_of_a_skill(root):
    before = read_skill_source(root, "s")
    write_files(root / "s", dict.fromkeys([".git/config", "__pycache__/a.pyc", ".env", ".env.local"], "x"))
    after = read_skill_source(root, "s")
    assert (after.files, after.digest) == (before.files, before.digest)
    assert after.left_out == (".env", ".env.local", ".git", "__pycache__")
    write_files(root / "s", {".env.example": "K="})
    assert read_skill_source(root, "s").changes_since(before.file_digests) == {".env.example": "added"}


def test_links_that_stay_inside_are_followed(root):
    (root / "alias").symlink_to("s")
    (root / "s/docs").symlink_to("é b")
    (root.parent / "linked-root").symlink_to(root)
    skill = read_skill_source(root.parent / "linked-root", "alias")
    assert [file.path for file in skill.files] == ["SKILL.md", "docs/c.md", "é b/c.md"]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("../root-2", "not a relative path inside"),
        ("s/../../root/s", "not a relative path inside"),
        ("{root}/s", "not a relative path inside"),
        ("out", "link out of the source root"),
        ("out/SKILL.md", "link out of the source root"),
        ("missing", "does not exist"),
        ("x" * 300, "does not exist"),
        ("s/é b", "has no SKILL.md"),
        (".env", "credentials"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_source_is_refused(root, source, words):
    (root / "out").symlink_to("../root-2")
    assert words in refusal(root, source.format(root=root))


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("../../root-2/SKILL.md", "out of the skill"),
        ("../.env", "out of the skill"),
        (".git/config", "out of the skill"),
        (".", "loops"),
        ("link", "loops"),
        ("missing", "leads nowhere"),
    ],
)
def test_a_bad_link_is_refused_by_name(root, target, words):
    write_files(root, {"s/.git/config": "x"})
    (root / "s/link").symlink_to(target)
    assert "s/link is a link" in refusal(root)
    assert words in refusal(root)


def test_a_pipe_is_refused(root):
    os.mkfifo(root / "s/pipe")
    assert "pipe is not a regular file" in refusal(root)
    assert "pipe is not a regular file" in refusal(root, "s/pipe")


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["a\nb"], "'a\\nb'"),
        (["caf\udce9"], "not plain UTF-8"),
        (["d/" * 40 + "a"], "folders deep"),
        ([str(n) for n in range(MAX_SKILL_ENTRIES)], "more than 5,000 files"),
    ],
)
def test_an_absurd_tree_is_refused(root, names, words):
    write_files(root / "s", dict.fromkeys(names, ""))
    assert words in refusal(root)


@pytest.mark.parametrize("size", [MAX_SKILL_BYTES, 100 * MAX_SKILL_BYTES])
def test_an_absurd_size_is_refused(root, size):
    with open(root / "s/big", "wb") as file:
        file.truncate(size)
    assert f"{MAX_SKILL_BYTES:,} bytes" in refusal(root)
