"""Whether one tab of the studio grows: its heap, DOM nodes and listeners over 200 navigations and 200 chat turns.

    python benchmarks/studio_leaks.py [--navigations N] [--turns N] [--profile DIR]

Each count is taken on the same page, after garbage collection. Navigation is warmed up first. The transcript is meant
to grow to 200 turns, so the chat is first taken that far. Exits 1 if a target is missed.
"""

import argparse
import math
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.browser import chromium, open_page, visit
from tests.support.studio_profile import open_profile

MAX_GROWTH = {"heap": 1.10, "nodes": 1.01, "listeners": 1.01}
KEPT_TURNS = 200
WARM_UP = 100
TOUR = ["/runs/new", "/runs", "/runs/{fix}", "/agents", "/agents/coder", "/harnesses", "/tasks", "/skills"]
TOUR += ["/comparisons", "/context", "/runs"]

# The page does its own clicking and waiting, since Playwright's locators keep elements alive.
UNTIL = """window.until = async (find) => {
    const deadline = performance.now() + 60000;
    while (!find()) {
        if (performance.now() > deadline) throw new Error(`Never true on ${location.pathname}: ${find}`);
        await new Promise((resolve) => setTimeout(resolve, 10));
    }
}"""
NAVIGATE = """async (address) => {
    const one = (selector) => document.querySelector(selector);
    const heading = one("main h1");
    one(`a[href="${address}"]`).click();
    await until(() => ![null, heading].includes(one("main h1")) && !one("main [aria-busy=true]"));
}"""
AWAIT_TURN = """(text) => until(() => {
    const turn = document.querySelector("li.turn:last-of-type[data-state=succeeded]");
    return turn?.textContent.includes(text) && document.querySelector("main textarea:enabled");
})"""


def counts(page):
    page.wait_for_timeout(500)
    devtools = page.context.new_cdp_session(page)
    for _ in range(3):
        devtools.send("HeapProfiler.collectGarbage")
    dom, heap = devtools.send("Memory.getDOMCounters"), devtools.send("Runtime.getHeapUsage")
    devtools.detach()
    return {"heap": heap["usedSize"], "nodes": dom["nodes"], "listeners": dom["jsEventListeners"]}


def navigate(page, runs, count):
    """Whole tours, which end where they began."""
    for address in TOUR * math.ceil(count / len(TOUR)):
        page.evaluate(NAVIGATE, address.format(**runs))
    return counts(page)


def chat(page, numbers):
    for number in numbers:
        text = f"Question {number:04}"
        page.evaluate("document.querySelector('main textarea').focus()")
        page.keyboard.insert_text(text)
        page.keyboard.press("Enter")
        page.evaluate(AWAIT_TURN, text)
    return counts(page)


def report(what, before, after):
    """Prints the counts, and returns whether one grew too much."""
    print(what)
    for key, limit in MAX_GROWTH.items():
        growth = f"{after[key] / before[key]:.3f} times (target: at most {limit})"
        print(f"  {key:<10}{before[key]:>12,}{after[key]:>12,}   {growth}", flush=True)
    return any(after[key] > before[key] * limit for key, limit in MAX_GROWTH.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--navigations", type=int, default=200)
    parser.add_argument("--turns", type=int, default=200)
    parser.add_argument("--profile", type=Path, help="keep the profile here, to use it again")
    arguments = parser.parse_args()
    missed = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_profile((arguments.profile or Path(scratch)).resolve()) as profile,
        profile.studio() as studio,
        chromium() as browser,
    ):
        page = open_page(browser)
        page.add_init_script(UNTIL)
        visit(page, studio, "/runs")
        if count := arguments.navigations:
            before = navigate(page, profile.runs, min(WARM_UP, count))
            missed.append(report(f"{count} navigations", before, navigate(page, profile.runs, count)))
        if count := arguments.turns:
            studio.post("/agents/coder/chat")
            visit(page, studio, "/agents/coder")
            page.evaluate("until(() => document.querySelector('main textarea:enabled'))")
            before = chat(page, range(KEPT_TURNS))
            missed.append(report(f"{count} chat turns", before, chat(page, range(KEPT_TURNS, KEPT_TURNS + count))))
        assert not page.watch.faults(), page.watch.faults()
    return int(any(missed))


if __name__ == "__main__":
    sys.exit(main())
