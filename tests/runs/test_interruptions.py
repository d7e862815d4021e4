import os
import signal

import pytest

from tests.support.running import BusyRun, wait_for


def assert_stopped_cleanly(user, busy, receipt, phase, category):
    assert (receipt["phase"], receipt["failure"]["category"]) == (phase, category)
    assert "`terret run --continue`" in receipt["failure"]["next"]
    assert busy.survivors() == []
    assert receipt["changedFiles"] == ["partial.txt"] and receipt["usage"]["inputTokens"] > 0
    assert "+half" in user.terret("runs", "diff", receipt["id"]).stdout
    assert [run["phase"] for run in user.json("runs", "list", "--all")] == [phase]
    assert not (user.terret_home / "runs" / receipt["id"] / "scratch").exists()


def runtime_of(busy):
    return [process for process in busy.descendants if "terret.runtimes.builtin" in process.cmdline()[-1]][-1]


@pytest.mark.slow
def test_ctrl_c_keeps_the_work_and_the_run_can_go_on(user, runtime):
    with BusyRun(user, user.repo(), "--runtime", runtime) as busy:
        os.killpg(busy.process.pid, signal.SIGINT)
        receipt = busy.receipt()
        assert busy.process.returncode == 1
        assert_stopped_cleanly(user, busy, receipt, "Cancelled", "timeout")
    resumed = user.json("run", "Go on", "--continue", receipt["id"])
    assert (resumed["result"], resumed["changedFiles"], resumed["warnings"]) == ("Resumed.", ["partial.txt"], [])


@pytest.mark.slow
def test_runs_cancel_from_another_terminal(user):
    with BusyRun(user, user.repo()) as busy:
        (running,) = user.json("runs", "list")
        assert running["phase"] == "Running"
        for verb in ("apply", "discard", "diff"):
            assert user.json("runs", verb, running["id"], code=1)["error"]["code"] == "still-running"
        receipt = user.json("runs", "cancel", running["id"])
        assert busy.receipt() == receipt
        assert_stopped_cleanly(user, busy, receipt, "Cancelled", "timeout")
    assert user.json("runs", "cancel", running["id"], code=1)["error"]["code"] == "not-running"


@pytest.mark.slow
def test_a_timeout(user):
    with BusyRun(user, user.repo(), "--timeout", "20") as busy:
        assert_stopped_cleanly(user, busy, busy.receipt(), "Failed", "timeout")


@pytest.mark.slow
def test_a_killed_runtime(user):
    with BusyRun(user, user.repo()) as busy:
        runtime_of(busy).kill()
        receipt = busy.receipt()
        assert_stopped_cleanly(user, busy, receipt, "Failed", "contract")
    assert "exit code 137" in receipt["failure"]["message"]


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("--no-sandbox",)], ids=["sandbox", "no-sandbox"])
def test_a_killed_terret(user, options):
    with BusyRun(user, user.repo(), *options) as busy:
        runtime_of(busy).suspend()  # so that it cannot notice, and leave by itself
        busy.process.kill()
        wait_for(lambda: not busy.survivors(), 20)
        (receipt,) = user.json("runs", "list")
        assert_stopped_cleanly(user, busy, receipt, "Failed", "timeout")
    assert "killed" in receipt["failure"]["message"]
