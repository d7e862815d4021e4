"""The studio's pages in Chromium, on a profile of 5 agents, 60 runs and 50 patches.

    python benchmarks/studio_pages.py [--rounds N] [--only JOURNEY] [--out DIR] [--profile DIR]

Each page is loaded whole, by a browser that has been to the studio before. Times run from the start of the navigation
to the frame that shows the thing. Page CPU is that of the page's main thread. Those are medians; the longest task over
50 ms and the layout shift are the worst of all rounds. Tracing slows a page, so each journey is traced in a round of
its own, for the Performance panel of Chromium's developer tools. Exits 1 if a target is missed.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path
from urllib.parse import urljoin

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.browser import chromium, open_page, visit
from tests.support.running import wait_for
from tests.support.studio_profile import open_profile

LIMITS = {"composer": 150, "data": 250, "task": 50, "cpu": 150}
HEADINGS = {"composer": "composer ready", "data": "data visible", "task": "task over 50 ms", "cpu": "page CPU"}
PAGES = {
    "runs": "/runs",
    "new-run": "/runs/new",
    "run": "/runs/{fix}",
    "agents": "/agents",
    "chat": "/agents/coder",
    "harnesses": "/harnesses",
    "tasks": "/tasks",
    "skills": "/skills",
    "comparison": "/comparisons/{comparison}",
    "context": "/context",
}
MESSAGES = {
    "start-run": ("/runs/new", "Fix the tip", "Control+Enter", "main .diff"),
    "chat-turn": ("/agents/coder", "Explain it", "Enter", "li.turn:last-of-type[data-state=succeeded]"),
}
"""Journeys that send a text: the page, the text, the key that sends it, and what shows that the answer is there."""
CATEGORIES = ["devtools.timeline", "disabled-by-default-devtools.timeline", "blink.user_timing", "loading"]
QUIET_MS = 300

# Playwright's own waiting would add to the page's CPU, so the page does it.
PROBE = """
window.probe = { shift: 0, task: 0 };
new PerformanceObserver((list) => {
    for (const entry of list.getEntries()) probe.task = Math.max(probe.task, entry.duration);
}).observe({ type: "longtask", buffered: true });
new PerformanceObserver((list) => {
    for (const entry of list.getEntries()) if (!entry.hadRecentInput) probe.shift += entry.value;
}).observe({ type: "layout-shift", buffered: true });
probe.shown = (find) => new Promise((resolve) => {
    const observer = new MutationObserver(() => {
        if (!find()) return;
        observer.disconnect();
        requestAnimationFrame(() => {
            const { port1, port2 } = new MessageChannel();
            port1.onmessage = () => resolve(performance.now());
            port2.postMessage(null);
        });
    });
    observer.observe(document, { subtree: true, childList: true, attributes: true });
});
const one = (selector) => document.querySelector(selector);
probe.data = probe.shown(() => one("main h1") && !one("main [aria-busy=true]"));
probe.shown(() => one("main textarea:enabled")).then((time) => { probe.composer = time; });
"""
AWAIT_ANSWER = """(selector) => {
    const before = document.querySelector(selector);
    probe.shift = probe.task = 0;
    probe.answer = probe.shown(() => ![null, before].includes(document.querySelector(selector)));
}"""
FINISH = f"""async () => {{
    await new Promise((resolve) => setTimeout(resolve, {QUIET_MS}));
    return {{ shift: probe.shift, task: probe.task, composer: probe.composer }};
}}"""


def observed(page, trace, journey):
    """The figures of one round, which is saved to `trace` if that is given."""
    if trace:
        page.context.browser.start_tracing(page=page, path=trace, categories=CATEGORIES)
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    figures = journey()
    figures = page.evaluate(FINISH) | figures
    metrics = {metric["name"]: metric["value"] for metric in devtools.send("Performance.getMetrics")["metrics"]}
    devtools.detach()
    if trace:
        page.context.browser.stop_tracing()
    return figures | {"cpu": metrics["TaskDuration"] * 1000}


def load(page, url, trace):
    def journey():
        page.goto(url, wait_until="commit")
        return {"data": page.evaluate("probe.data")}

    page.goto(urljoin(url, "/healthz"))  # so that the last page is gone before the round begins
    page.wait_for_timeout(QUIET_MS)
    return observed(page, trace, journey)


def send(page, studio, trace, address, text, key, answer):
    def journey():
        page.keyboard.press(key)
        page.evaluate("probe.answer")
        return {"composer": None}

    visit(page, studio, address)
    page.locator("main textarea").fill(text)
    page.wait_for_timeout(QUIET_MS)
    page.evaluate(AWAIT_ANSWER, answer)
    return observed(page, trace, journey)


def summary(rounds):
    def of(key, combine):
        return None if rounds[0].get(key) is None else combine([figures[key] for figures in rounds])

    medians = {key: of(key, statistics.median) for key in ("composer", "data", "cpu")}
    return medians | {key: of(key, max) for key in ("task", "shift")}


def measure(profile, studio, page, names, rounds, out):
    known = profile.runs | {"comparison": studio.get("/comparisons")["comparisons"][0]["id"]}
    session = studio.post("/agents/coder/chat")["name"]
    wait_for(lambda: studio.get(f"/sessions/{session}")["state"] == "Connected")
    page.add_init_script(f"{{{PROBE}}}")
    page.watch.allow("favicon.ico")  # asked for by /healthz, which names no icon
    visit(page, studio)

    def one_round(name, trace=None):
        if name in PAGES:
            return load(page, studio.url + PAGES[name].format(**known), trace)
        return send(page, studio, trace, *MESSAGES[name])

    for name in names:
        one_round(name)
        one_round(name, out / f"{name}.json")
        yield name, summary([one_round(name) for _ in range(rounds)])


def report(name, figures):
    """Prints a row, and returns whether it misses a target."""
    missed = [key for key, limit in LIMITS.items() if (figures[key] or 0) >= limit]
    missed += ["shift"] if figures["shift"] else []
    cells = "".join(f"{'' if figures[key] is None else f'{figures[key]:.0f} ms':>16}" for key in LIMITS)
    print(f"{name:<12}{cells}{figures['shift']:>14.4f}", *(["  missed:", *missed] if missed else []), flush=True)
    return bool(missed)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=[*PAGES, *MESSAGES], action="append")
    parser.add_argument("--out", type=Path, default=Path(".tools/traces"))
    parser.add_argument("--profile", type=Path, help="keep the profile here, to use it again")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_profile((arguments.profile or Path(scratch)).resolve()) as profile,
        profile.studio() as studio,
        chromium() as browser,
    ):
        print(f"{'':<12}{''.join(f'{heading:>16}' for heading in HEADINGS.values())}{'layout shift':>14}")
        page, names = open_page(browser), arguments.only or [*PAGES, *MESSAGES]
        missed = [report(*row) for row in measure(profile, studio, page, names, arguments.rounds, arguments.out)]
        assert not page.watch.faults(), page.watch.faults()
    print(f"{'under':<12}{''.join(f'{limit:>13} ms' for limit in LIMITS.values())}{'none':>14}")
    print(f"Traces: {arguments.out}")
    return int(any(missed))


if __name__ == "__main__":
    sys.exit(main())
