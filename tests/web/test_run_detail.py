import hashlib

import pytest

from terret.runs.shown_patch import MAX_BYTES
from tests.support.running import BusyRun

pytestmark = pytest.mark.slow

HOOK = ".husky/pre-commit"


def finished(user, repo, command):
    return user.json("run", "Work", "--model", user.steps({"shell": command}), cwd=repo)


def refusal(studio, path, body=None, status=409):
    error = studio.post(path, body, status=status)["error"]
    assert error["message"] and error["next"]
    return error["code"]


def test_apply_takes_only_the_patch_and_the_sensitive_files_that_were_shown(user, start_studio):
    repo = user.repo({"a.txt": "one\n"})
    receipt = finished(user, repo, f"echo two >> a.txt; echo b > b.txt; mkdir .husky; echo x > {HOOK}; ln -s a.txt z")
    studio, run = start_studio(cwd=repo), f"/runs/{receipt['id']}"
    assert studio.get(run[:-3]) == receipt
    shown, exact = studio.get(f"{run}/diff"), studio.request("GET", f"/api/v1{run}/patch").text
    assert shown["digest"] == "sha256:" + hashlib.sha256(exact.encode()).hexdigest()
    assert shown["changedFiles"] == [HOOK, "z", "a.txt", "b.txt"] and "+two" in shown["diff"]
    body = {"digest": shown["digest"], "confirmed": [HOOK, "z"]}

    assert refusal(studio, f"{run}/apply", {}, 400) == "invalid-request"
    assert refusal(studio, f"{run}/apply", body | {"digest": ""}) == "stale-digest"
    assert refusal(studio, f"{run}/apply", body | {"confirmed": [HOOK]}) == "unconfirmed"
    (repo / "a.txt").write_text("mine\n")
    assert refusal(studio, f"{run}/apply", body) == "conflict"
    assert (user.git(repo, "status", "--porcelain"), (repo / "a.txt").read_text()) == (" M a.txt\n", "mine\n")

    (repo / "a.txt").write_text("one\n")
    assert studio.post(f"{run}/apply", body)["patch"]["state"] == "applied"
    assert (repo / "z").read_text() == "one\ntwo\n" and (repo / HOOK).exists()
    assert refusal(studio, f"{run}/apply", body) == refusal(studio, f"{run}/discard") == "no-patch"
    for name in ("nothing", "%00", "%ED%A0%80", "%C3%A9", "..", "x" * 5000):
        assert studio.get(f"/runs/{name}/diff", status=404)["error"]["code"] == "unknown-run"
    for path in ("nothing/discard", "a%5Cb/discard", "%00/cancel"):
        assert refusal(studio, f"/runs/{path}", status=404) == "unknown-run"


def test_binary_and_huge_files_are_named_but_not_sent_and_discard_deletes_them(user, start_studio):
    repo = user.repo()
    many = "for n in 1 2 3 4 5 6; do seq 30000 > part$n; done"
    odd = r"""echo odd > "$(printf 'bad\377\nname')" """
    receipt = finished(user, repo, f"head -c 900000 /dev/urandom > a.bin; seq 200000 > big; {many}; {odd}; echo e > z")
    studio, run = start_studio(cwd=repo), f"/runs/{receipt['id']}"
    shown = studio.get(f"{run}/diff")
    assert shown["changedFiles"] == receipt["changedFiles"] and "bad\udcff\nname" in shown["changedFiles"]
    assert [(each["path"], each["reason"]) for each in shown["omitted"]] == [
        ("a.bin", "binary"),
        ("big", "large"),
        ("part6", "large"),
    ]
    assert len(shown["diff"]) <= MAX_BYTES and shown["diff"].endswith("+e\n") and "literal" not in shown["diff"]
    exact = studio.request("GET", f"/api/v1{run}/patch").text
    assert exact == user.terret("runs", "diff", receipt["id"]).stdout and len(exact) == shown["bytes"]

    assert studio.post(f"{run}/discard")["patch"]["state"] == "discarded"
    assert studio.get(f"{run}/diff", status=409)["error"]["code"] == "no-patch"
    assert studio.get(run) == user.json("runs", "show", receipt["id"])


def test_a_run_that_goes_on_has_a_receipt_but_no_patch_yet(user, start_studio):
    repo = user.repo()
    studio = start_studio(cwd=repo)
    with BusyRun(user, repo):
        run = f"/runs/{user.json('runs', 'list', cwd=repo)[0]['id']}"
        assert studio.get(run)["phase"] == "Running"
        assert studio.get(f"{run}/diff", status=409)["error"]["code"] == "still-running"
        assert refusal(studio, f"{run}/apply", {"digest": ""}) == refusal(studio, f"{run}/discard") == "still-running"


def test_a_session_that_changed_more_since_its_diff_was_shown_is_not_applied(user, start_studio):
    repo = user.repo()
    model = user.script({"when": {"last": "Add more"}, "shell": "echo more >> list.txt"}, {"say": "Added."})
    studio = start_studio(cwd=repo)
    name = user.json("chat", "--model", model, cwd=repo, stdin="Add more\n")["session"]["name"]
    first = studio.get(f"/runs/{name}/diff")
    user.json("chat", name, cwd=repo, stdin="Add more\n")
    second = studio.get(f"/runs/{name}/diff")
    assert refusal(studio, f"/runs/{name}/apply", {"digest": first["digest"]}) == "stale-digest"
    assert not (repo / "list.txt").exists()
    studio.post(f"/runs/{name}/apply", {"digest": second["digest"]})
    assert (repo / "list.txt").read_text() == "more\nmore\n"
    assert studio.get(f"/runs/{name}/diff")["changedFiles"] == []
