"""`terret browser audit`, on a fragile app, its sturdy twin and the studio."""

import json
import re

import pytest

from terret.browser.audit.report import RULES, SCENARIOS
from tests.browser.audit_apps import serve_apps
from tests.support.studio import Server

browser = pytest.mark.browser


@pytest.fixture
def apps():
    with serve_apps() as url:
        yield url


def audit(user, url, *options, code):
    return user.json("browser", "audit", url, "--loopback-only", *options, code=code)


def statuses(report):
    return {scenario["name"]: scenario["status"] for scenario in report["scenarios"]}


@browser
def test_each_scenario_finds_its_own_fault_and_quotes_the_page_safely(user, apps):
    report = audit(user, f"{apps}/fragile?token=SECRET", code=1)
    assert statuses(report) == dict.fromkeys(SCENARIOS, "failed")
    place = "{file}:{line}".format
    assert {(f["scenario"], f["rule"], place(**f).removeprefix(apps)) for f in report["findings"]} == {
        ("offline", "uncaught-error", "/fragile.js:3"),
        ("offline", "silent-failure", "/fragile:1"),
        ("offline", "no-recovery", "/fragile:1"),
        ("offline", "no-offline-page", "/fragile:1"),
        ("dns-failure", "uncaught-error", "/fragile.js:3"),
        ("dns-failure", "uncaught-error", "/fragile.js:4"),
        ("dns-failure", "silent-failure", "/fragile:1"),
        ("blocked-assets", "page-blank", "/fragile:1"),
        ("blocked-assets", "image-without-text", "/logo.svg:1"),
        ("throttling", "slow-first-paint", "/heavy.js:1"),
        ("memory-pressure", "memory-growth", "/fragile:1"),
        ("backgrounding", "busy-while-hidden", "/news:1"),
        ("denied-permissions", "uncaught-error", "/fragile.js:8"),
        ("private-mode", "uncaught-error", "/fragile.js:5"),
        ("interventions", "uncaught-error", "/fragile.js:6"),
        ("interventions", "browser-intervention", "/fragile.js:13"),
    }
    [quoted] = [finding["message"] for finding in report["findings"] if finding["scenario"] == "denied-permissions"]
    assert f"Error: No position from {apps}/fragile xxx" in quoted and quoted.isprintable() and len(quoted) < 400
    assert "SECRET" not in json.dumps(report)


@browser
def test_the_sturdy_twin_has_no_finding(user, apps):
    report = audit(user, f"{apps}/sturdy", "--strict", code=0)
    assert (statuses(report), report["findings"]) == (dict.fromkeys(SCENARIOS, "passed"), [])


@browser
def test_what_was_not_applied_never_passes(user, apps):
    chosen = ("--scenario", "private-mode", "--scenario", "blocked-assets", "--ignore", "uncaught-error")
    printed = user.terret("browser", "audit", f"{apps}/once", "--loopback-only", *chosen, code=1).stdout
    assert printed.splitlines() == [
        "blocked-assets: not applicable. The page loads no script, style sheet, image, font or media.",
        "private-mode: not applied. The page itself did not load this time: status 404.",
        "",
        "0 of 2 scenarios passed. 0 errors, 0 warnings.",
    ]
    assert audit(user, f"{apps}/once", code=1)["error"]["code"] == "page-not-loaded"


@browser
def test_a_crash_is_a_finding_and_so_is_an_error_of_the_baseline(user, apps):
    report = audit(user, f"{apps}/greedy", "--scenario", "memory-pressure", code=1)
    found = [(finding["scenario"], finding["rule"]) for finding in report["findings"]]
    assert found == [("baseline", "uncaught-error"), ("memory-pressure", "page-crashed")]


@browser
def test_the_studio_is_resilient(user):
    repo = user.repo()
    user.terret("task", "add", "Show something that has to be loaded", cwd=repo)
    with Server(user, "studio", cwd=repo) as studio:
        # Loopback answers while offline, and a service worker would outlive the studio on its port.
        report = audit(user, f"{studio.url}/tasks?token={studio.token}", "--ignore", "no-offline-page", code=None)
    assert (report["findings"], statuses(report)) == ([], dict.fromkeys(SCENARIOS, "passed"))


def test_bad_input_and_a_missing_browser_are_explained(user):
    assert user.json("browser", "audit", "file:///page.html", code=2)["error"]["code"] == "bad-url"
    missing = user.json("browser", "audit", "http://127.0.0.1/", env={"PATH": str(user.home)}, code=1)
    assert missing["error"]["code"] == "no-chromium"


@browser
def test_the_skills_are_added_once_pass_the_check_and_cover_every_rule(user):
    repo = user.repo()
    folders = [".agents/skills/web-resilience-audit", ".agents/skills/web-resilience-fix"]
    assert user.json("browser", "skills", cwd=repo) == {"created": folders, "kept": []}
    assert "No problems in 2 files" in user.terret("check", "--strict", cwd=repo).stdout
    fix = repo / folders[1] / "SKILL.md"
    assert re.findall(r"^\| `([a-z-]+)` \|", fix.read_text(), re.MULTILINE) == [*RULES, "baseline", *SCENARIOS]
    fix.write_text("Ours")
    assert user.json("browser", "skills", cwd=repo) == {"created": [], "kept": folders}
    assert fix.read_text() == "Ours"
