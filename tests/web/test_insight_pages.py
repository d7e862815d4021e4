import json
import re
from itertools import pairwise

import pytest

from tests.support.browser import expect, visit
from tests.support.user import write_files
from tests.web.insight_data import MARKUP, PLAN, graded_comparison, many_tasks, write_tasks

pytestmark = pytest.mark.slow


def box(page, title):
    return page.get_by_role("button", name=re.compile(f"^{re.escape(title)}"))


def test_the_graph_is_walked_by_keyboard_to_a_run(user, start_studio, page):
    studio = start_studio(cwd=(repo := user.repo()))
    visit(page, studio, "/tasks")
    expect(page.get_by_text("No tasks yet")).to_be_visible()
    write_tasks(repo, PLAN)
    visit(page, studio, "/tasks")
    chain = [box(page, title) for title in ("Design the schema", "Write the API", "Document the API")]
    lefts = [each.bounding_box()["x"] for each in chain]
    assert lefts[0] < lefts[1] < lefts[2]
    expect(chain[0]).to_contain_text("Ready")
    expect(box(page, MARKUP)).to_be_visible()

    chain[2].focus()
    page.keyboard.press("ArrowLeft")
    expect(chain[1]).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("it waits for schema")
    expect(page.get_by_role("link", name="Run this task")).to_have_count(0)
    page.keyboard.press("Escape")
    expect(chain[1]).to_be_focused()
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Run this task")).to_have_attribute("href", "/runs/new?task=schema")
    page.get_by_role("button", name="Show its links").click()
    expect(box(page, "Fix the build")).to_have_count(0)

    visit(page, studio, "/tasks?view=list")
    expect(page.get_by_role("row", name="Document the API")).to_contain_text("After: Write the API; Design the schema.")
    page.get_by_label("Search tasks").fill("nothing like this")
    page.get_by_role("button", name="Show every task").click()
    expect(box(page, "Choose a database")).to_be_visible()


def test_a_large_graph_is_paged_and_drawn_without_overlap_or_crossing(user, start_studio, page):
    cycle = [{"id": one, "title": f"Loop {one}", "blockers": [other]} for one, other in ("ab", "ba")]
    # Priorities shuffle the order in which the tasks arrive.
    write_tasks(
        repo := user.repo(), [*(task | {"priority": n * 7 % 5} for n, task in enumerate(many_tasks(120))), *cycle]
    )
    studio = start_studio(cwd=repo)
    visit(page, studio, "/tasks")
    places = page.eval_on_selector_all(
        "[data-task]", "all => all.map((box) => [Number(box.dataset.task.slice(1)), box.getBoundingClientRect()])"
    )
    assert len(places) == 50
    expect(page.locator(".is-ready")).to_be_in_viewport()
    for left in {place["x"] for _, place in places}:
        column = sorted((place["top"], place["bottom"], number) for number, place in places if place["x"] == left)
        assert all(above[1] <= below[0] for above, below in pairwise(column))
        parents = [dict(places)[number // 2]["top"] for *_, number in column if number > 1]
        assert parents == sorted(parents)
    page.get_by_role("button", name="Previous page").click()
    expect(page.get_by_text("101 to 122 of 122 tasks")).to_be_visible()
    expect(box(page, "Loop")).to_have_count(2)
    visit(page, studio, "/tasks?around=t00120")
    expect(box(page, "Step 120")).to_be_in_viewport()


def test_a_verdict_is_shown_as_written_down_to_a_trials_patch(user, start_studio, page):
    repo = user.repo()
    verdict = graded_comparison(user, repo, repo / "comparisons/rules", [(0, 100)] * 18 + [(100, 100)] * 4)
    # These do not follow from the scores, so a page that worked them out again would differ.
    verdict |= {"effect": 12.5, "interval": [-3.0, 41.0], "infrastructureErrors": 1}
    next(trial for trial in verdict["trials"] if trial["pair"] == 2).update(score=None, error="model: overloaded")
    write_files(repo / "comparisons", {"rules/verdict.json": json.dumps(verdict), "cut/verdict.json": "{"})
    visit(page, start_studio(cwd=repo), "/comparisons")
    expect(page.get_by_role("row").filter(has_text="Unreadable")).to_contain_text("not valid JSON")
    page.get_by_role("link", name="rules").click()
    expect(
        page.get_by_role("img", name="+12.5 points, with a 90% interval from \N{MINUS SIGN}3.0 to +41.0")
    ).to_be_visible()
    expect(page.get_by_role("img", name="The effect is").locator("text").first).to_have_text("\N{MINUS SIGN}50")
    for pair, gain in ((1, "+100.0"), (2, "Left out"), (19, "Tie")):
        expect(page.get_by_role("row").filter(has_text=f"Pair {pair},")).to_contain_text(gain)
    expect(page.get_by_role("img", name="The two scores").locator("circle")).to_have_count(39)
    expect(page.get_by_role("img", name="Cost of the two trials")).to_be_visible()
    page.get_by_role("button", name="Not graded").click()
    expect(page.get_by_role("dialog")).to_contain_text("model: overloaded")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Next page").click()
    page.get_by_role("button", name="Pair 22, candidate").click()
    for tab, text in (("Grade", MARKUP), ("Patch", "marmalade"), ("Receipt", "candidate-22")):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_role("dialog")).to_contain_text(text)


def test_contexts_are_measured_when_asked(user, start_studio, page):
    repo = user.repo({"AGENTS.md": "x" * 3500, "app.py": "def upload():\n    pass\n"})
    visit(page, studio := start_studio(cwd=repo), "/context")
    expect(page.get_by_role("row").filter(has_text="AGENTS.md")).to_contain_text("1,000")
    expect(page.get_by_text("Needs a query")).to_be_visible()
    page.get_by_label("Query").fill("upload")
    page.keyboard.press("Enter")
    tokens = studio.get("/contexts/implementation-context?query=upload")["estimatedTokens"]
    page.get_by_role("button", name=re.compile(rf"Read implementation-context:\s*{tokens} tokens")).click()
    expect(page.get_by_role("dialog")).to_contain_text("def upload")
    assert user.json("context", "--stats", cwd=repo) == []
