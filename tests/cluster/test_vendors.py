"""A vendor's agent, from `terret cluster image` to a run and a session in a pod."""

import pytest

from tests.support.cluster import load_archive
from tests.support.installation import new_installation
from tests.support.runtimes import give_runtime


@pytest.mark.cluster
@pytest.mark.timeout(600)
def test_an_agent_in_the_image_runs_and_chats_and_another_is_not_ready(user):
    give_runtime(user, "codex")
    built = user.json("cluster", "image", "--name", "test.invalid/vendor:1", "--runtime", "codex")
    image = load_archive(built["file"], "test.invalid/vendor:1", built["image"].partition("@")[2])
    repo, model = user.repo(), user.steps({"shell": "echo made > note.txt"})
    with new_installation(image) as installation:
        installation.sign_in(user)
        there = ("--backend", "kubernetes", "--model", model, "--runtime")

        receipt = user.json("run", "Work", *there, "codex", cwd=repo)
        assert (receipt["resolved"]["runtime"], receipt["changedFiles"]) == ("codex", ["note.txt"])
        assert receipt["recorded"]["digest"] == image.partition("@")[2]
        assert "+made\n" in user.terret("chat", *there, "codex", cwd=repo, stdin="Work\n/diff\n").stdout

        failure = user.json("run", "Work", *there, "claude", cwd=repo, code=1)["failure"]
        assert failure["category"] == "runtime-not-ready" and "in the cluster's image" in failure["message"]


def test_an_agent_that_is_not_installed_here_is_refused_before_anything_is_written(user):
    error = user.json("cluster", "image", "--runtime", "codex", code=None)["error"]

    assert error["next"] == "Run `terret runtime add codex` first."
    assert [path.name for path in user.folder.iterdir()] == ["home"]
