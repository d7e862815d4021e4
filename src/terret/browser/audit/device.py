"""The scenarios in which the browser or the device holds something back. Each returns what it did."""

import itertools
from collections import Counter

from terret.browser.audit import probes
from terret.browser.audit.bare_tab import bare_tab
from terret.browser.audit.trial import HEIGHT, WIDTH, Trial, require
from terret.browser.audit.visit import DATA_KINDS, Visit
from terret.browser.origins import origin_of

_HEAP_MB = 256
_LEAKS = {"kB of memory": 1000, "nodes": 200, "event listeners": 20}
"""The growth in a minute that counts as a leak."""
_BUSY_REQUESTS = 6
_INTERVENTIONS = (
    "--autoplay-policy=document-user-activation-required",
    "--blink-settings=disallowFetchForDocWrittenScriptsInMainFrame=true",
)


async def memory_pressure(trial: Trial) -> str:
    async with trial.launch(f"--js-flags=--max-old-space-size={_HEAP_MB}") as browser, trial.tab(browser) as (_, visit):
        limit = await visit.evaluate("performance.memory.jsHeapSizeLimit")
        require(limit and limit < 2 * _HEAP_MB * 2**20, "Chromium did not limit its heap.")
        await visit.before_scripts(probes.SKIPPABLE_TIMERS)
        await trial.load(visit)
        samples = []
        for _minute in range(3):  # the first is for caches to fill
            await visit.skip_a_minute()
            await visit.send("Memory.simulatePressureNotification", level="critical")
            samples.append(await _held(visit))
        await trial.compare(visit, "Under memory pressure")
    for unit, allowed in _LEAKS.items():
        if (growth := min(late[unit] - early[unit] for early, late in itertools.pairwise(samples))) > allowed:
            trial.report("memory-growth", f"Left alone, the page keeps at least {growth:,} more {unit} each minute.")
    return f"Limited the heap to {_HEAP_MB} MB, signalled critical pressure, and ran three minutes of timers."


async def _held(visit: Visit) -> dict[str, int]:
    await visit.send("HeapProfiler.collectGarbage")
    heap, counts = await visit.send("Runtime.getHeapUsage"), await visit.send("Memory.getDOMCounters")
    size = int(heap["usedSize"] + heap.get("backingStorageSize", 0))
    return dict(zip(_LEAKS, (size // 1000, counts["nodes"], counts["jsEventListeners"]), strict=True))


async def backgrounding(trial: Trial) -> str:
    async with bare_tab(trial.browser, WIDTH, HEIGHT) as tab:
        visit = Visit(tab, trial.baseline.endless)
        await visit.watch()
        await visit.before_scripts(probes.SKIPPABLE_TIMERS)
        await trial.load(visit)
        visit.errors.clear()  # this tab has no permissions, and what that breaks is another scenario's
        await visit.evaluate(probes.NOTE_FREEZE, as_page=True)
        await tab.cover()
        require(await visit.evaluate(probes.BECOMES_HIDDEN), "The tab stayed visible.")
        known = len(visit.requests)
        await visit.skip_a_minute()
        asked = Counter(request.place for request in visit.requests[known:] if request.kind in DATA_KINDS)
        await visit.send("Page.setWebLifecycleState", state="frozen")
        await visit.send("Page.setWebLifecycleState", state="active")
        await visit.send("Page.bringToFront")
        await visit.settle()
        await trial.compare(visit, "After the tab was hidden and frozen")
        require(await visit.evaluate(probes.FROZE, as_page=True), "The tab did not freeze, or loaded again.")
    for place, count in asked.items():
        if count >= _BUSY_REQUESTS:
            trial.report("busy-while-hidden", f"A hidden tab asks for this {count} times a minute, or more.", place)
    return "Hid the tab for a minute of timers, froze it, and brought it back."


async def denied_permissions(trial: Trial) -> str:
    async with trial.tab() as (context, visit):
        await context.clear_permissions()
        await context.grant_permissions([])  # what is not granted is denied
        await trial.load(visit)
        await trial.compare(visit, "With permissions denied")
        require(await visit.evaluate(probes.PERMISSIONS_DENIED), "Chromium did not deny them.")
    return "Denied location, notifications, camera, microphone, clipboard and all other permissions."


async def private_mode(trial: Trial) -> str:
    for state, script in (("refused", probes.STORAGE_REFUSED), ("full", probes.STORAGE_FULL)):
        async with trial.tab() as (_, visit):
            await visit.before_scripts(script)
            await visit.send("Storage.overrideQuotaForOrigin", origin=origin_of(trial.baseline.url), quotaSize=1)
            await visit.send("Emulation.setDocumentCookieDisabled", disabled=state == "refused")
            await trial.load(visit)
            await trial.compare(visit, f"With storage {state}")
            require(await visit.evaluate(probes.CANNOT_STORE, as_page=True), "The page could still store data.")
    return "Loaded in a private window, with storage refused and then with storage full."


async def interventions(trial: Trial) -> str:
    async with trial.launch(*_INTERVENTIONS, blocks_popups=True) as browser, trial.tab(browser) as (_, visit):
        await trial.load(visit)
        await trial.compare(visit, "When the browser intervenes")
        for notice in visit.interventions.values():
            trial.report("browser-intervention", f"Chromium says: {notice.text}", notice.url, notice.line)
        require(await visit.evaluate(probes.INTERVENES), "Chromium allowed a pop-up, or sound.")
    return "Blocked autoplay, pop-ups, and other sites' scripts from `document.write`."
