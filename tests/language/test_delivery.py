import os
import shutil

import pytest

from terret import resolve_harness
from terret.exec import MAX_DELIVERED_SKILL_BYTES, HarnessSkillDeliveryError, load_skill_deliveries
from terret.skills.folder import read_skill_folder
from tests.support.user import write_files

SKILL = "---\nname: tidy\ndescription: Tidies up.\n---\n\n# Tidy\nRun the script.\n"


@pytest.fixture
def root(tmp_path):
    write_files(tmp_path / "root", {"tidy/SKILL.md": SKILL, "tidy/bin/run": "#!/bin/sh\r\necho ran\r\n"})
    (tmp_path / "root/tidy/bin/run").chmod(0o755)
    return tmp_path / "root"


def resolve(root, body='source "tidy"', **options):
    text = "language 0.3 workflow w { session a } harness h { workflow w agent a { use skill s } }"
    write_files(root, {"a.harness": f"{text} skill s {{ {body} }}"})
    return resolve_harness(root / "a.harness", **{"source_root": root} | options)


def deliver(root, body='source "tidy"', **options):
    return load_skill_deliveries(resolve(root, body), root, **options)["s"]


def test_the_body_is_delivered_without_front_matter(root):
    skill = deliver(root)
    assert (skill.name, skill.description, skill.body) == ("s", "Tidies up.", "# Tidy\nRun the script.")
    assert (skill.folder, skill.files, skill.truncated, skill.warning) == (root / "tidy", ("bin/run",), False, None)
    assert skill.digest == resolve(root).source_locks[0].digest
    assert deliver(root, 'source "tidy" description "Ours."').description == "Ours."


def test_a_description_is_its_own_body_and_needs_no_root(root):
    revision = resolve(root, 'description "Be brief."', source_root=None)
    skill = load_skill_deliveries(revision, None, stage=root / "stage")["s"]
    assert (skill.body, skill.folder, revision.source_locks) == ("Be brief.", None, ())


def test_a_staged_copy_has_plain_files_that_run_and_match_the_lock(root, user):
    (root / "tidy/guide.md").symlink_to("SKILL.md")
    skill = deliver(root, stage=root.parent / "stage")
    shutil.rmtree(root)
    assert skill.folder == root.parent / "stage/s"
    assert read_skill_folder(skill.folder).digest == skill.digest
    assert not (skill.folder / "guide.md").is_symlink()
    assert not os.access(skill.folder / "guide.md", os.X_OK)
    assert user.run(skill.folder / "bin/run").stdout == "ran\n"


def test_staging_overwrites_nothing(root):
    write_files(root, {"stage/s/mine": "kept"})
    with pytest.raises(HarnessSkillDeliveryError, match="cannot be copied"):
        deliver(root, stage=root / "stage")
    assert os.listdir(root / "stage/s") == ["mine"]


def test_a_single_file_is_staged_as_the_entry_file(root):
    write_files(root, {"notes.txt": "Take notes."})
    skill = deliver(root, 'source "notes.txt"', stage=root / "stage")
    assert (skill.body, skill.files, os.listdir(skill.folder)) == ("Take notes.", (), ["SKILL.md"])


def test_a_long_body_is_cut_between_characters(root):
    write_files(root, {"tidy/SKILL.md": "a" * MAX_DELIVERED_SKILL_BYTES})
    assert not deliver(root).truncated
    write_files(root, {"tidy/SKILL.md": "三" * MAX_DELIVERED_SKILL_BYTES})
    skill = deliver(root)
    assert (skill.body, skill.truncated) == ("三" * (MAX_DELIVERED_SKILL_BYTES // 3), True)
    assert "`s` was truncated from 98,304 to 32,768 bytes" in skill.warning


def test_an_empty_body_falls_back_on_the_description(root):
    write_files(root, {"tidy/SKILL.md": "---\ndescription: Only this.\n---\n"})
    assert deliver(root).body == "Only this."


@pytest.mark.parametrize(("content", "words"), [(b"\n", "no text"), (b"caf\xe9", "not UTF-8")])
def test_an_entry_file_with_no_text_is_refused(root, content, words):
    write_files(root, {"tidy/SKILL.md": content})
    with pytest.raises(HarnessSkillDeliveryError, match=f"content lock.*{words}"):
        deliver(root)


def test_a_source_needs_a_root_to_be_locked_and_to_be_delivered(root):
    with pytest.raises(HarnessSkillDeliveryError, match=r"content lock.*no source root"):
        resolve(root, source_root=None)
    with pytest.raises(HarnessSkillDeliveryError, match=r"content lock.*no source root") as caught:
        load_skill_deliveries(resolve(root), None)
    assert (caught.value.category, caught.value.skill) == ("harness", "s")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda folder: (folder / "bin/run").write_text("other"), "bin/run was changed"),
        (lambda folder: (folder / ".hidden").write_text(""), ".hidden was added"),
        (lambda folder: (folder / "bin/run").rename(folder / "run"), "bin/run was removed, run was added"),
        (shutil.rmtree, "does not exist"),
    ],
)
def test_drift_is_named_and_nothing_is_staged(root, change, words):
    revision = resolve(root)
    change(root / "tidy")
    with pytest.raises(HarnessSkillDeliveryError, match=f"content lock.*{words}"):
        load_skill_deliveries(revision, root, stage=root / "stage")
    assert not (root / "stage").exists()
