"""The list of runs, New Run and a run's progress, in a browser."""

import json
import re

import pytest

from terret.runs.events import FORMAT, RECORDING
from tests.support.browser import expect, visit
from tests.support.controller import apply, manifest
from tests.web.test_runs_store import run_of, save_all

pytestmark = pytest.mark.slow


def test_a_blocked_choice_a_lost_answer_and_cancelling(user, start_studio, page):
    repo = user.repo()
    policy = manifest("Policy", "strict", models=["anthropic:*"])
    apply(user, repo, policy, manifest("Agent", "careful", policyRef="strict"))
    studio = start_studio("--model", user.steps({"shell": "sleep 600"}), cwd=repo)
    visit(page, studio, "/runs/new?agent=careful")
    outcome, start = page.locator(".runs-outcome"), page.get_by_role("button", name="Start run")

    expect(page.get_by_role("textbox", name="Task")).to_be_focused()
    expect(outcome).to_contain_text("Use one that matches anthropic:*.")
    expect(start).to_be_disabled()
    expect(page.get_by_role("option", name="codex (not ready)")).to_be_disabled()
    page.keyboard.type("Work for long")
    page.keyboard.press("Control+Enter")
    page.get_by_role("combobox", name="Agent").select_option("")
    expect(outcome).to_contain_text("This run will use the built-in runtime.")
    assert studio.get("/runs")["runs"] == []

    def lose_answer(route):
        route.fetch()
        route.abort()

    page.watch.allow("ERR_FAILED")
    page.route("**/api/v1/runs", lose_answer, times=1)
    start.click()
    expect(page.get_by_role("form").get_by_role("alert")).to_be_visible()
    start.click()
    expect(page.locator(".tool-call")).to_contain_text("sleep 600")
    (run,) = studio.get("/runs")["runs"]
    expect(page).to_have_url(re.compile(f"/runs/{run['id']}$"))

    page.get_by_role("button", name="Cancel run").click()
    expect(page.locator(".runs-progress").get_by_role("status")).to_have_text("The run has ended: Cancelled")
    expect(page.get_by_role("button", name="Cancel run")).to_have_count(0)


def test_the_list_pages_and_filters_and_a_long_recording_stays_small(user, start_studio, page, monkeypatch):
    repo = user.repo()
    monkeypatch.setenv("TERRET_HOME", str(user.terret_home))
    runs = [run_of(n, f"Task {n}.", "Succeeded" if n % 10 else "Failed", project=repo) for n in range(1, 31)]
    save_all(runs)
    tools = [
        {"event": "tool", "id": "t", "title": f"call {n}", "kind": "read", "status": "completed"} for n in range(999)
    ]
    records = [{"schemaVersion": FORMAT}, *tools, *[{"event": "text", "text": "word " * 20}] * 999]
    runs[19].folder.mkdir()
    (runs[19].folder / RECORDING).write_text("".join(json.dumps(record) + "\n" for record in records))
    visit(page, start_studio(cwd=repo), "/runs")
    tasks = page.get_by_role("table", name="Runs").get_by_role("link")

    expect(tasks).to_have_count(25)
    page.get_by_role("button", name="Older").click()
    expect(tasks).to_have_text([f"Task {n}." for n in range(5, 0, -1)])
    page.get_by_role("combobox", name="Phase").select_option("Failed")
    expect(tasks).to_have_text(["Task 30.", "Task 20.", "Task 10."])
    page.get_by_role("searchbox").fill("nothing")
    page.get_by_role("button", name="Clear filters").click()
    expect(page.get_by_role("searchbox")).to_have_value("")
    page.get_by_role("searchbox").fill("task 20")
    expect(tasks).to_have_text(["Task 20."])

    tasks.click()
    log = page.get_by_role("group", name="Steps")
    expect(log).to_contain_text("…")
    expect(log.locator(".tool-call").last).to_contain_text("call 998")
    expect(log).to_contain_text("Not shown: 850 earlier steps.")
    assert log.locator(".tool-call").count() == 149 and len(log.text_content()) < 20_000
