from datetime import UTC, datetime, timedelta

import pytest

from terret.control.resources import state_of
from terret.control.store import (
    Resource,
    Store,
    delete_resource,
    get_resource,
    list_resources,
    patch_spec,
    put_resources,
    update_status,
)
from terret.controller import schedules
from terret.controller.schedules import advance_schedules
from terret.runs.manage import discard_run
from terret.runs.receipt import new_receipt
from terret.runs.store import Run

HOUR = timedelta(hours=1)
START = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) + timedelta(days=1)


def make(name="sweep", **spec):
    defaults = {"schedule": "0 * * * *", "timeZone": "UTC", "suspend": False, "missedRuns": "once"}
    return put_resources([Resource("Schedule", name, defaults | {"agentRef": "tidy", "task": "Sweep."} | spec)])[0]


def hours():
    """For each AgentRun, how many hours after START its firing is."""
    times = (run.status["schedule"]["time"] for run in list_resources("AgentRun") if "schedule" in run.status)
    return [(datetime.fromisoformat(time) - START) / HOUR for time in times]


def finish():
    for run in list_resources("AgentRun"):
        update_status(run, {"phase": "Succeeded"})


def test_runs_do_not_overlap_and_history_is_bounded():
    make(historyLimit=2)
    for hour in (0, 0, 1, 2):
        advance_schedules(START + hour * HOUR)
    assert hours() == [0]
    assert list_resources("AgentRun")[0].spec == {"agentRef": "tidy", "task": "Sweep."}
    for hour in (2, 3, 4, 4):
        finish()
        advance_schedules(START + hour * HOUR)
    assert hours() == [3, 4]
    status = get_resource("Schedule", "sweep").status
    assert status["lastRunName"] == list_resources("AgentRun")[-1].name
    assert datetime.fromisoformat(status["nextScheduleTime"]) == START + 5 * HOUR


def test_a_schedule_is_held_while_too_many_of_its_patches_wait(monkeypatch, tmp_path):
    monkeypatch.setattr(schedules, "MAX_UNAPPLIED", 3, raising=False)
    make(historyLimit=1, schedule="@hourly")
    for hour in range(6):
        advance_schedules(START + hour * HOUR)
        for pending in (run for run in list_resources("AgentRun") if run.status["phase"] == "Pending"):
            run = Run(new_receipt(f"run{hour}", "Sweep.", str(tmp_path), "script:x", None), {}, tmp_path)
            run.receipt["phase"], run.receipt["patch"]["state"] = "Succeeded", "pending" if hour != 1 else "none"
            run.save()
            update_status(pending, {"phase": "Succeeded", "runId": run.id})
    held = get_resource("Schedule", "sweep")
    assert hours() == [3] and held.status["unappliedRuns"] == ["run0", "run2", "run3"]
    assert state_of(held) == "Held" and "terret runs discard" in held.status["message"]
    discard_run("run0")
    advance_schedules(START + 5 * HOUR)
    assert hours() == [3, 5] and state_of(get_resource("Schedule", "sweep")) == "Active"


def test_a_resumed_schedule_makes_up_for_nothing():
    schedule = make(suspend=True)
    advance_schedules(START)
    patch_spec(schedule, {"suspend": False})
    advance_schedules(START + 5.5 * HOUR)
    assert hours() == []
    advance_schedules(START + 6 * HOUR)
    assert hours() == [6]


def test_a_skipped_firing_is_recorded():
    make(missedRuns="skip")
    advance_schedules(START + HOUR / 2)
    assert hours() == []
    assert datetime.fromisoformat(get_resource("Schedule", "sweep").status["lastSkippedTime"]) == START


def test_a_crash_between_the_run_and_the_record_of_it_stores_neither(monkeypatch):
    make()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Store, "update_status", lambda *_: exit())
        advance_schedules(START)
    assert hours() == []
    advance_schedules(START)
    assert hours() == [0]


def test_a_broken_schedule_stops_no_other_and_deleting_one_takes_only_its_own_runs():
    make("broken", timeZone="Gone/Zone")
    make()
    taken = f"sweep-{START:%Y%m%d-%H%M}"
    put_resources([Resource("AgentRun", taken, {"task": "My own."}, {"phase": "Pending"})])
    advance_schedules(START)
    assert hours() == [0]
    assert "Gone/Zone" in get_resource("Schedule", "broken").status["failure"]["message"]
    delete_resource("Schedule", "sweep")
    advance_schedules(START)
    assert [(run.name, run.spec) for run in list_resources("AgentRun")] == [(taken, {"task": "My own."})]
