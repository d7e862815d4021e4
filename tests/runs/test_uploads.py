"""What travels to a cluster and back, packed and unpacked in this process."""

import io
import json
import os
import tarfile
import threading

import pytest

from terret.base import approvals
from terret.base.errors import TerretError
from terret.base.git import git_line
from terret.runs.cluster import archive, arrival, parcel
from terret.runs.cluster.returning import check_patch
from terret.runs.cluster.shapes import fits
from terret.runs.dispatch.packing import Packing
from terret.runs.dispatch.sending import plan_for_cluster, spec_of
from terret.runs.receipt import Receipt, new_receipt
from terret.runs.request import RunRequest
from terret.runs.store import Run
from terret.skills.records import McpServerRecord
from tests.support.user import write_files

ID = "0123456789"
KEY = "sk-test-0123456789abcdefghij"


def packed(folder, **options):
    plan = plan_for_cluster(RunRequest(prompt=f"Use {KEY}", folder=folder, **options))
    run = Run(new_receipt(ID, "", str(plan.repository.root), "", None), plan.details(), plan.repository.root)
    return plan, Packing(run, plan).pack()


def tar_of(file, *members):
    """Each member is a name and its content, or a name, a type and a link's target."""
    with tarfile.open(file, "w:gz") as tar:
        for name, *rest in members:
            info = tarfile.TarInfo(name)
            if len(rest) == 2:
                info.type, info.linkname = rest
            else:
                info.size = len(rest[0])
            tar.addfile(info, io.BytesIO(rest[0]) if len(rest) == 1 else None)
    return file


def test_an_upload_holds_the_working_files_and_history_and_nothing_private(user, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    repo = user.repo({".gitignore": ".env\n", "src/a.py": "old\n", "gone.txt": KEY})
    (repo / "gone.txt").unlink()
    user.commit(repo, "Drop the key")
    write_files(repo, {".env": KEY, "src/a.py": "edited\n", "new.txt": "new\n", ".git/hooks/pre-commit": "evil"})
    (repo / "link").symlink_to("/etc/passwd")
    plan, file = packed(repo / "src", model=user.script({"say": "Hi"}))
    assert spec_of(plan, ID) == {"task": "Use [redacted]", "workspace": {"upload": ID}}

    arrival.receive(ID, file)
    with arrival.uploaded(ID, "one", RunRequest(prompt="-", folder=repo)) as request:
        root = request.folder.parent
        assert request.folder == arrival.uploads_folder() / ID / "repository/src"
        assert git_line(root, "status", "--short").split("\n") == [" M src/a.py", "?? link", "?? new.txt"]
        assert git_line(root, "log", "--format=%s") == "Drop the key"  # the commit before it holds the key
        assert not (root / ".env").exists() and not (root / ".git/hooks").exists()
        assert request.model.startswith(f"script:{root.parent}/scripts/")
        with pytest.raises(TerretError, match="belongs to another run"):
            arrival.claim_upload(ID, "two")
    assert not root.parent.exists()


@pytest.mark.parametrize("where", ["untracked", "committed"])
def test_a_file_with_a_key_stops_the_upload(user, monkeypatch, where):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    repo = user.repo({"notes.txt": KEY}, commit=where == "committed")
    if where == "committed":
        (repo / "notes.txt").write_text("clean")
    with pytest.raises(TerretError, match="holds a model provider's key"):
        packed(repo)


@pytest.mark.parametrize(
    "members",
    [
        [("../outside", b"x")],
        [("repository/.GIT/config", b"x")],
        [("harness/link", tarfile.SYMTYPE, "/etc")],
        [("repository/link", tarfile.SYMTYPE, "../.."), ("repository/link/outside", b"x")],
        [("repository/link", tarfile.SYMTYPE, "../.."), ("repository/link/outside", tarfile.SYMTYPE, "x")],
        [("repository/hard", tarfile.LNKTYPE, "/etc/passwd")],
        [("repository/big", bytes(5000))],
        [("x" * 2_000_000, b"")],
    ],
)
def test_a_bad_archive_writes_nothing_outside_its_folder(tmp_path, monkeypatch, members):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 4000)
    with pytest.raises(TerretError):
        archive.unpack(tar_of(tmp_path / "a.tgz", *members), tmp_path / "out", links_in="repository")
    assert sorted(os.listdir(tmp_path)) == ["a.tgz", "out"]


def test_an_upload_cannot_lead_into_the_gateways_files(user, tmp_path):
    with tarfile.open(packed(user.repo())[1]) as tar:
        good = {member.name: tar.extractfile(member).read() for member in tar}

    def sent(*members, **changes):
        record = json.dumps(json.loads(good[parcel.RECORD]) | changes).encode()
        arrival.receive(ID, tar_of(tmp_path / "a.tgz", *(good | {parcel.RECORD: record}).items(), *members))
        with arrival.uploaded(ID, "one", RunRequest(prompt="-", folder=tmp_path)) as request:
            return request

    bare = [(f"repository/sub/{name}", b"ref: refs/heads/main\n") for name in ("HEAD", "refs/x", "objects/x")]
    for members, changes in [
        ([], {"folder": "../.."}),
        ([("repository/up", tarfile.SYMTYPE, "/")], {"folder": "up"}),
        (bare, {"folder": "sub"}),
        ([("owner", b"one")], {}),
        ([("earlier/workspace/workspace.json", b"{}")], {}),
        ([], {"script": "script:/etc/passwd"}),
        ([], {"script": "openai:unlisted"}),
        ([], {"harness": "../../lock"}),
        ([], {"roles": ["coder=,script:../x"]}),
        ([], {"context": "yes"}),
    ]:
        with pytest.raises(TerretError, match="The upload"):
            sent(*members, **changes)
    assert sent().folder.name == "repository"
    assert os.listdir(arrival.uploads_folder()) == ["lock"]


def test_a_senders_approvals_hold_for_one_run_and_never_for_the_gateway(tmp_path, monkeypatch):
    servers = {
        "plain": McpServerRecord(name="plain", scope="project", source="x", transport="stdio", command="node"),
        "remote": McpServerRecord(
            name="remote", scope="project", source="x", transport="http", url="http://example.invalid"
        ),
        "nosy": McpServerRecord(
            name="nosy", scope="project", source="x", transport="stdio", command="sh", args=("${TOKEN}",)
        ),
    }
    monkeypatch.setattr(arrival.Shelf, "records", lambda shelf: servers if shelf.scope == "project" else {})
    trust = parcel.Trust(skills=[server.digest for server in servers.values()], settings=["sha256:setting"])
    shelf, elsewhere = arrival.Shelf(tmp_path / parcel.REPOSITORY), []
    with approvals.borrowed(arrival._approvals(tmp_path, trust)):
        assert [name for name, server in servers.items() if shelf.trusts(server)] == ["plain"]
        assert [*approvals.approved("agent-setting")] == ["sha256:setting"]
        (thread := threading.Thread(target=lambda: elsewhere.append(shelf.trusts(servers["plain"])))).start()
        thread.join()
    assert elsewhere == [False] and not approvals.approved("agent-setting")


def test_a_returned_patch_must_show_all_that_git_would_do(user, tmp_path):
    repo = user.repo({"a b.txt": "one\n", "gone": "x\n", "tool": "x\n", "swap": "x\n"})
    write_files(repo, {"a b.txt": "two\n", "é\t.bin": b"\0\1", "empty": ""})
    for name in ("gone", "swap"):
        (repo / name).unlink()
    (repo / "swap").symlink_to("tool")
    (repo / "tool").chmod(0o755)
    user.git(repo, "add", "-A")
    honest = user.git(repo, "diff-index", "--cached", "--patch", "--binary", "--full-index", "--no-renames", "HEAD")
    (patch := tmp_path / "patch").write_text(honest)
    check_patch(patch)
    for dishonest in (
        f"{honest}--- /dev/null\n+++ b/hidden\n@@ -0,0 +1 @@\n+x\n",
        honest.replace("new file mode 120000", "new file mode 120001"),
        "diff --git a/x b/x\nsimilarity index 100%\nrename from x\nrename to .envrc\n",
        "no patch\n",
    ):
        patch.write_text(dishonest)
        with pytest.raises(TerretError, match="not one that Terret writes"):
            check_patch(patch)


def test_a_receipt_of_another_shape_is_noticed():
    receipt = new_receipt(ID, "Task", "/repository", "openai:x", None)
    assert fits(receipt | {"newer": 1}, Receipt)
    for change in ({"phase": "Odd"}, {"warnings": [1]}, {"usage": {}}, {"startedAt": "2026-13-01T00:00:00Z"}):
        assert not fits(receipt | change, Receipt)
