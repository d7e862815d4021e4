import contextlib
import sqlite3

import pytest

from tests.review.support import finding, reviews
from tests.support.browser import expect, visit
from tests.support.running import BusyRun
from tests.workflows.support import FILES, says, when

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"


def card(page, title):
    return page.locator("section.card").filter(has=page.get_by_role("heading", name=title, exact=True, level=2))


def answer(scope, question):
    return scope.locator("dl > div").filter(has_text=question)


def test_a_sensitive_patch_is_applied_after_a_tick_and_a_conflict_is_explained(user, start_studio, page):
    repo = user.repo({"a.txt": "one\n", "AGENTS.md": "Be brief."})
    work = f"echo two >> a.txt; echo '{MARKUP}' > '{MARKUP}\u202e.lock'"
    model = user.script({"when": {"step": 0}, "shell": work}, {"say": f"**Done** {MARKUP}"})
    receipt = user.json("run", "Work", "--model", model, cwd=repo)
    page.watch.allow("status of 409")
    visit(page, start_studio(cwd=repo), f"/runs/{receipt['id']}")
    expect(card(page, "Result").locator("strong")).to_have_text("Done")
    expect(card(page, "Changes").locator("ins").first).to_have_text(MARKUP)
    assert page.locator("main img").count() == 0
    expect(answer(page, "What is guaranteed?")).to_contain_text("Platform-enforced")
    expect(answer(page, "Was usage accounted for?")).to_contain_text("Metered")
    expect(card(page, "What reached the model").get_by_role("listitem").filter(has_text="AGENTS.md")).to_contain_text(
        "9 B"
    )
    expect(page.get_by_role("link", name="Continue")).to_have_attribute("href", f"/runs/new?continue={receipt['id']}")

    page.get_by_role("button", name="Apply", exact=True).click()
    dialog = page.get_by_role("dialog")
    confirm = dialog.get_by_role("button", name="Apply changes")
    expect(dialog).to_contain_text(f"{MARKUP}\\u{{202e}}.lock (lock file)")
    expect(confirm).to_be_disabled()
    dialog.get_by_role("checkbox").check()
    (repo / "a.txt").write_text("mine\n")
    confirm.click()
    expect(dialog.get_by_role("alert")).to_contain_text("nothing was changed")
    (repo / "a.txt").write_text("one\n")
    confirm.click()
    expect(card(page, "Changes").get_by_text("Applied", exact=True)).to_be_visible()
    assert (repo / "a.txt").read_text() == "one\ntwo\n"


def test_a_live_page_turns_into_the_finished_one_and_can_discard(user, start_studio, page):
    repo = user.repo()
    studio = start_studio(cwd=repo)
    with BusyRun(user, repo) as busy:
        visit(page, studio, f"/runs/{user.json('runs', 'list', cwd=repo)[0]['id']}")
        expect(card(page, "Progress")).to_contain_text("partial.txt")
        expect(card(page, "Changes")).to_have_count(0)
        page.get_by_role("button", name="Cancel run").click()
        run_id = busy.receipt()["id"]
    expect(page.get_by_role("heading", name="The run was cancelled")).to_be_visible()
    expect(card(page, "Changes")).to_contain_text("half")
    expect(card(page, "Progress")).to_contain_text("partial.txt")
    expect(page.get_by_role("group", name="Steps")).to_be_focused()
    page.get_by_role("button", name="Discard", exact=True).click()
    page.get_by_role("button", name="Discard changes").click()
    expect(card(page, "Changes")).to_contain_text("The patch was deleted")
    expect(page.get_by_role("link", name="Continue")).to_have_count(0)
    assert studio.get(f"/runs/{run_id}")["patch"]["state"] == "discarded"


def test_nothing_looks_enforced_or_measured_that_was_not(user, start_studio, page):
    repo = user.repo(FILES)
    model = user.script(when(says("approved"), contains="You are the `reviewer`"), says("done"))
    bare = user.json("run", "Work", "--model", model, "--no-sandbox", cwd=repo)["id"]
    refused = user.json("run", "Work", "--model", model, "--runtime", "absent", cwd=repo, code=1)["id"]
    workflow = user.json("run", "Work", "--model", model, "--harness", "loop.harness", cwd=repo)["id"]
    with contextlib.closing(sqlite3.connect(user.terret_home / "runs/runs.db")) as database, database:
        database.execute("UPDATE runs SET receipt = json_remove(receipt, '$.sent', '$.memory') WHERE id = ?", [bare])
        real = "'$.steps[1].resolved.scripted', json('false'), '$.steps[1].resolved.model', 'openai:real'"
        database.execute(f"UPDATE runs SET receipt = json_set(receipt, {real}) WHERE id = ?", [workflow])
    studio = start_studio("--model", model, cwd=repo)

    visit(page, studio, f"/runs/{bare}")
    expect(answer(page, "What is guaranteed?")).to_contain_text("No sandbox")
    expect(answer(page, "Was usage accounted for?")).to_contain_text("could bypass the gateway")
    expect(card(page, "What reached the model")).to_contain_text("No sizes were recorded")
    expect(page.get_by_text("Platform-enforced")).to_have_count(0)

    visit(page, studio, f"/runs/{refused}")
    expect(page.get_by_role("region", name="Failure")).to_contain_text("The selected runtime is not ready")
    expect(answer(page, "What executed?")).to_contain_text("Nothing was started")
    expect(page.get_by_text("Platform-enforced").or_(page.get_by_text("Observed", exact=True))).to_have_count(0)
    page.get_by_role("link", name="Edit and retry").click()
    expect(page.get_by_role("textbox", name="Task")).to_have_value("Work")

    visit(page, studio, f"/runs/{workflow}")
    page.get_by_text("Provenance of step 2").click()
    steps = card(page, "Workflow steps")
    expect(answer(steps, "What is guaranteed?")).to_contain_text("Read-only")
    expect(answer(steps, "What is only claimed?")).to_contain_text("Not verified")
    expect(answer(card(page, "Provenance"), "What is guaranteed?")).not_to_contain_text("Read-only")
    expect(answer(card(page, "Provenance"), "What resolved?")).to_contain_text("Model: scripted answers, openai:real")

    page.watch.allow("status of 404")
    visit(page, studio, "/runs/nothing")
    expect(page.get_by_role("link", name="See all runs")).to_be_visible()


def test_a_review_shows_its_findings_as_text(user, start_studio, page):
    repo = user.repo({"notes.md": "One\n"})
    (repo / "notes.md").write_text("Two\n")
    model = user.script(reviews(finding("notes.md", 1, "blocker", MARKUP)))
    run = user.json("review", "--model", model, cwd=repo, code=1)["receipt"]["id"]

    visit(page, start_studio(cwd=repo), f"/runs/{run}")

    expect(page.get_by_role("list", name="Findings")).to_contain_text(f"blocker notes.md:1: {MARKUP}")
