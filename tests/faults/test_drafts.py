"""The draft through which a file is replaced."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from terret.base.files import write_atomic


def test_writers_at_once_leave_one_whole_file_and_take_away_an_abandoned_draft(tmp_path):
    file, texts = tmp_path / "notes", [str(digit) * 5000 for digit in range(10)]
    (tmp_path / ".notes.terret.tmp").write_text("half")

    def write_and_read(text):
        write_atomic(file, text)
        return file.read_text()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, texts * 6)) <= set(texts)
    assert os.listdir(tmp_path) == ["notes"]


def test_a_link_in_the_draft_s_place_is_not_written_through(tmp_path):
    (other := tmp_path / "other").write_text("mine")
    (tmp_path / ".notes.terret.tmp").symlink_to(other)
    write_atomic(tmp_path / "notes", "new")
    assert ((tmp_path / "notes").read_text(), other.read_text()) == ("new", "mine")


def test_a_full_disk_gives_its_reason_to_code_that_expects_any_os_error(tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, "")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"^The disk is full, so .*notes") as caught:
        write_atomic(tmp_path / "notes", "new")
    assert (caught.value.strerror, os.listdir(tmp_path)) == ("No space left on device", [])
