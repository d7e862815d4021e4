"""What the guard adds to an action in the browser, and whether memory stays flat.

    python benchmarks/browser.py [--rounds N] [--actions N]

The guard has the real grant store, ledger and proxy. Its calls alternate with the bare Playwright calls on the same
page in the same Chromium, and medians are compared. Then it takes more actions of all kinds. Private memory is read
before and after, each time once the garbage of Python and of the page is collected.
Exits 1 if a target is missed: 1.3 times the bare call; growth of a tenth at most in each process group. `read_page`
has no limit: it is no action, and gives more than `inner_text`, such as fields' values, frames and a count of tools.
"""

import argparse
import asyncio
import gc
import itertools
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable
from typing import Any

import psutil

from terret.browser.chromium import launch, new_context
from terret.browser.guard import Guard
from terret.browser.network import HostRoute, browser_proxy
from terret.control.grants import Asker, add_grant
from terret.control.owner import CardOwner

FACTOR, GROWTH = 1.3, 0.1
FRAME_SECONDS = 1 / 60
PAGE = (
    "<!doctype html><title>Form</title><label>Name <input id=name></label> <button id=save>Save</button>"
    "<select id=plan aria-label=Plan><option>Free<option>Pro</select>"
    + "".join(f"<p>Row {number} <a href=#{number}>Open {number}</a></p>" for number in range(100))
).encode()


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while (await reader.readline()).strip():
        pass
    writer.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n%s" % (len(PAGE), PAGE))
    writer.close()


async def call(guard: Guard, tool: str, **arguments: object) -> str:
    reply = await guard.call(tool, arguments)
    if reply.is_error:
        sys.exit(f"{tool} failed: {reply.text}")
    return reply.text


async def find(guard: Guard) -> dict[str, int]:
    found = json.loads((await call(guard, "find_elements")).split("\n")[1])
    return {element["name"]: element["ref"] for element in found["elements"]}


def pause_before(tool: str) -> float:
    if tool == "navigate_tab":  # a page still paints after `goto` has returned, which the next call must not pay for
        return 0.25
    # These wait for a frame. Back to back, one side would always begin just after a frame and the other just before.
    return FRAME_SECONDS * (2 + random.random()) if tool in ("click_element", "screenshot", "scroll_page") else 0


async def timed(action: Awaitable[object], tool: str) -> float:
    await asyncio.sleep(pause_before(tool))
    start = time.perf_counter()
    await action
    return (time.perf_counter() - start) * 1000


async def compare(guard: Guard, page: Any, rounds: int) -> bool:
    refs = await find(guard)
    pairs = {
        "click_element": (lambda: page.click("#save"), {"ref": refs["Save"]}),
        "type_text": (lambda: page.fill("#name", "Ada"), {"ref": refs["Name"], "text": "Ada"}),
        "select_option": (lambda: page.select_option("#plan", "Pro"), {"ref": refs["Plan"], "options": ["Pro"]}),
        "screenshot": (page.screenshot, {}),
        "scroll_page": (lambda: page.mouse.wheel(0, 640), {}),
        "read_page": (lambda: page.inner_text("body"), {}),
        "find_elements": (lambda: page.locator("body").aria_snapshot(), {}),
        "navigate_tab": (lambda: page.goto(page.url), {"url": page.url}),
    }
    met = True
    for tool, (bare_call, arguments) in pairs.items():
        times = [
            (await timed(bare_call(), tool), await timed(call(guard, tool, **arguments), tool))
            for _ in range(rounds + 2)
        ]
        bare, guarded = (statistics.median(column) for column in zip(*times[2:], strict=True))
        limit = "no limit" if tool == "read_page" else f"limit {FACTOR}"
        print(f"{tool}: bare {bare:.1f} ms; guarded {guarded:.1f} ms; {guarded / bare:.2f} times ({limit})")
        met = met and (tool == "read_page" or guarded <= FACTOR * bare)
    return met


async def activity(guard: Guard, url: str) -> AsyncIterator[object]:
    """Yields after each action."""
    for turn in itertools.count():
        if turn % 5 == 0:
            yield await call(guard, "navigate_tab", url=url)
            yield await call(guard, "screenshot")
        yield (refs := await find(guard))
        yield await call(guard, "type_text", ref=refs["Name"], text=f"Ada {turn}")
        yield await call(guard, "select_option", ref=refs["Plan"], options=["Pro"])
        yield await call(guard, "click_element", ref=refs["Save"])
        yield await call(guard, "scroll_page")
        yield await call(guard, "read_page")


def private(process: psutil.Process) -> float:
    memory = process.memory_info()
    return (memory.rss - memory.shared) / 1e6


async def megabytes(guard: Guard) -> dict[str, float]:
    gc.collect()
    await guard.browser.tab().page.request_gc()
    used = {"Python": private(psutil.Process()), "Playwright": 0.0, "Chromium": 0.0}
    for process in psutil.Process().children(recursive=True):
        used["Chromium" if "chrom" in process.name() else "Playwright"] += private(process)
    return used


async def stays_flat(guard: Guard, url: str, actions: int) -> bool:
    steps, readings = activity(guard, url), []
    for count in (actions // 2, actions):  # the first stretch fills the caches
        for _ in range(count):
            await anext(steps)
        readings.append(await megabytes(guard))
    before, after = readings
    for name in before:
        print(f"{name}: {before[name]:.1f} MB, and {after[name]:.1f} MB after {actions} more actions")
    return all(after[name] <= before[name] * (1 + GROWTH) for name in before)


async def measure(rounds: int, actions: int) -> bool:
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as site, browser_proxy(HostRoute()) as proxy:
        url = f"http://127.0.0.1:{site.sockets[0].getsockname()[1]}/"
        add_grant("act", url)
        async with launch(proxy) as chromium, Guard(CardOwner(Asker("benchmark")), proxy, chromium=chromium) as guard:
            page = await (await new_context(chromium, proxy, viewport={"width": 1280, "height": 800})).new_page()
            await page.goto(url)
            await call(guard, "open_tab", url=url)
            is_fast = await compare(guard, page, rounds)
            await page.close()
            return await stays_flat(guard, url, actions) and is_fast


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--actions", type=int, default=500)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["TERRET_HOME"] = home
        return int(not asyncio.run(measure(options.rounds, options.actions)))


if __name__ == "__main__":
    sys.exit(main())
