import signal
import stat
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from terret.base.errors import TerretError
from terret.control.store import get_resource, list_resources, update_status
from terret.controller.client import ask
from tests.support.controller import RunningController, apply, ending_detached_controller, manifest
from tests.support.provider import Provider
from tests.support.running import BusyRun, wait_for


@pytest.fixture(autouse=True)
def _users_home(_private_home, user, monkeypatch):
    monkeypatch.setenv("TERRET_HOME", user.env["TERRET_HOME"])


def agent_run(name, task="Work", agent="worker", **spec):
    return manifest("AgentRun", name, agentRef=agent, task=task, **spec)


def one_at_a_time(model, policy="single"):
    return manifest("Policy", policy, maxConcurrentRuns=1), manifest("Agent", "worker", policyRef=policy, model=model)


def status(name):
    return get_resource("AgentRun", name).status


def ended(name):
    return wait_for(lambda: (now := status(name)).get("completedAt") and now)


def slow_model(user):
    slow = {"when": {"last": "Dawdle"}, "shell": "echo half > partial.txt; sleep 603"}
    return user.script(slow, {"say": "Done."})


def wait_for_sleeper(controller):
    def sleeping():
        try:
            children = psutil.Process(controller.process.pid).children(recursive=True)
            return ["sleep", "603"] in [child.cmdline() for child in children]
        except psutil.Error:
            return False

    wait_for(sleeping)


def test_a_home_has_one_controller_however_long_its_path(user):
    home = user.home / ("deep" * 40)
    user.env["TERRET_HOME"] = str(home)
    assert user.json("controller", code=2)["error"]["code"] == "no-cluster"
    with ending_detached_controller(user):
        state = user.json("controller", "--local", "--detach")
        assert stat.S_IMODE((home / "controller" / "socket").stat().st_mode) == 0o600
        assert user.json("controller", "--local", code=1)["error"]["code"] == "controller-running"
        assert user.json("controller", "--local", "--detach")["pid"] == state["pid"]
        assert user.json("controller", "--stop")["stopped"]
        assert user.json("controller", "--status", code=1) == {"running": False}
    assert f"as process {state['pid']}" in (home / "controller" / "controller.log").read_text()


def test_a_controller_outlives_a_request_that_it_does_not_know_but_not_its_home(user):
    with RunningController(user) as controller:
        with pytest.raises(TerretError, match="another version"):
            ask("something.newer")
        assert ask("status")["pid"] == controller.process.pid
        (user.terret_home / "controller" / "lock").unlink()
        assert controller.process.wait(120) == 0


@pytest.mark.slow
def test_runs_execute_in_order_and_a_bad_one_stops_no_other(user):
    repo = user.repo()
    keyless = agent_run("keyless", model="anthropic:claude-sonnet-4-5")
    model = user.steps({"write": {"path": "new.txt", "content": "new"}})
    runs = [agent_run("first"), keyless, agent_run("orphan", agent="nobody"), agent_run("last")]
    assert "No controller" in apply(user, repo, *one_at_a_time(model), *runs).stderr
    with RunningController(user):
        assert "No controller" not in apply(user, user.home, agent_run("nowhere")).stderr
        user.terret("resource", "wait", "AgentRun/last")
        first, last = status("first"), status("last")
        assert (first["phase"], last["phase"], last["result"]) == ("Succeeded", "Succeeded", "Done.")
        assert first["completedAt"] <= status("keyless")["startedAt"] <= last["startedAt"]
        assert "its own environment" in ended("keyless")["failure"]["next"]
        assert "nobody" in ended("orphan")["failure"]["message"]
        assert "not in a git repository" in ended("nowhere")["failure"]["message"]
    receipt = user.json("runs", "show", last["runId"], cwd=repo)
    assert receipt["changedFiles"] == ["new.txt"]
    assert receipt["usage"]["inputTokens"] > 0
    assert all(last[key] == receipt[key] for key in ("requested", "resolved", "recorded", "usage"))


@pytest.mark.slow
def test_after_a_kill_the_pending_run_runs_and_the_interrupted_one_does_not(user):
    repo = user.repo()
    apply(user, repo, *one_at_a_time(slow_model(user)), agent_run("cut", "Dawdle"), agent_run("queued"))
    with RunningController(user) as controller:
        wait_for_sleeper(controller)
        state = user.json("controller", "--status")
        assert (state["runningRuns"], state["pendingRuns"]) == (["cut"], ["queued"])
        # As at a power cut, no process gets to write anything down.
        workers = psutil.Process(controller.process.pid).children()
        controller.process.send_signal(signal.SIGSTOP)
        for worker in workers:
            worker.kill()
        controller.kill()
        wait_for(lambda: not controller.survivors())
        assert status("cut")["phase"] == "Running"
        controller.start()
        assert ended("queued")["phase"] == "Succeeded"
        assert ended("cut")["failure"]["message"] == "Terret was killed before the run finished."
    assert len(user.json("runs", "list", cwd=repo)) == 2
    assert "+half" in user.terret("runs", "diff", status("cut")["runId"], cwd=repo).stdout


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_ends_with_its_controller_and_keeps_its_work(user, number):
    repo = user.repo()
    apply(user, repo, *one_at_a_time(slow_model(user)), agent_run("cut", "Dawdle"), agent_run("queued"))
    with RunningController(user) as controller:
        wait_for_sleeper(controller)
        assert controller.stop(number) == (-number if number == signal.SIGKILL else 0)
        if number == signal.SIGKILL:
            wait_for(lambda: not controller.survivors())
        assert not controller.survivors()
    assert (status("cut")["phase"], status("queued")["phase"]) == ("Cancelled", "Pending")
    assert "controller stopped" in status("cut")["failure"]["message"]
    assert "+half" in user.terret("runs", "diff", status("cut")["runId"], cwd=repo).stdout


@pytest.mark.slow
def test_deleting_a_run_cancels_it_and_its_name_can_be_used_again(user):
    repo = user.repo()
    apply(user, repo, *one_at_a_time(slow_model(user)), agent_run("job", "Dawdle"))
    with RunningController(user) as controller:
        wait_for_sleeper(controller)
        run_id = status("job")["runId"]
        user.terret("resource", "delete", "AgentRun", "job")
        apply(user, repo, agent_run("job"))
        assert ended("job")["phase"] == "Succeeded"
    assert user.json("runs", "show", run_id, cwd=repo, code=None)["phase"] == "Cancelled"


@pytest.mark.slow
def test_the_limit_is_shared_with_terret_run(user):
    repo = user.repo()
    apply(user, repo, *one_at_a_time(user.steps(), policy="default"))
    with RunningController(user):
        with BusyRun(user, repo):
            apply(user, repo, agent_run("queued"))
            assert "waits" in wait_for(lambda: status("queued").get("message"))
            assert status("queued")["phase"] == "Pending"
        assert ended("queued")["phase"] == "Succeeded"


@pytest.mark.slow
def test_a_missed_firing_runs_once_across_a_kill(user):
    repo, now = user.repo(), datetime.now(UTC)
    earlier = now - timedelta(hours=2)
    daily = f"{earlier.minute} {earlier.hour} * * *"
    agent = manifest("Agent", "worker", model="openai-chat:m")
    apply(user, repo, agent, manifest("Schedule", "daily", schedule=daily, agentRef="worker", task="Sweep up."))
    progress = {"timing": f"{daily} UTC", "since": (now - timedelta(days=5)).isoformat(), "handled": []}
    update_status(get_resource("Schedule", "daily"), {"progress": progress})
    name = f"daily-{earlier:%Y%m%d-%H%M}"
    with Provider() as provider, RunningController(user, provider.env("openai-chat")) as controller:
        wait_for(lambda: get_resource("AgentRun", name))
        assert ended(name)["phase"] == "Succeeded"
        user.terret("resource", "delete", "AgentRun", name)
        controller.kill()
        controller.start()
        wait_for(lambda: user.json("controller", "--status")["schedules"] == ["daily"])
    assert list_resources("AgentRun") == []
    assert [b"Sweep up." in request.data for request in provider.requests] == [True]
    upcoming = datetime.fromisoformat(get_resource("Schedule", "daily").status["nextScheduleTime"])
    assert upcoming == earlier.replace(second=0, microsecond=0) + timedelta(days=1)
