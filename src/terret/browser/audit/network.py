"""The scenarios in which the network fails. Each returns what it did."""

from urllib.parse import urlsplit

from terret.base.wording import counted
from terret.browser.audit import probes
from terret.browser.audit.report import quotable
from terret.browser.audit.trial import NotApplicable, Trial, fail_requests, require
from terret.browser.audit.visit import DATA_KINDS

_ASSETS = {
    "scripts": ("script",),
    "style sheets": ("stylesheet",),
    "images, fonts and media": ("image", "font", "media"),
}
_LATENCY_MS = 400
_BYTES_A_SECOND = 200_000
_CPU_SLOWDOWN = 4
_SLOW_PAINT_MS = 3000
_HEAVY_BYTES = 500_000


async def offline(trial: Trial) -> str:
    async with trial.tab() as (context, visit):
        await visit.before_scripts(probes.SKIPPABLE_TIMERS)
        await fail_requests(context, DATA_KINDS, "internetdisconnected")
        await trial.load(visit)
        await context.set_offline(True)
        await visit.skip_a_minute()
        require(await visit.evaluate("navigator.onLine") is False, "Chromium stayed online.")
        look = await trial.compare(visit, "When the connection drops")
        await context.unroute_all()
        await context.set_offline(False)
        if trial.lost_words(look):
            await visit.skip_a_minute()
            if trial.lost_words(await trial.look_until(visit, lambda look: not trial.lost_words(look))):
                trial.report("no-recovery", "A minute after the connection is back, the content is still missing.")
    async with trial.tab() as (context, visit):
        await trial.load(visit)
        await visit.evaluate(probes.WORKER_READY)
        await context.set_offline(True)
        await visit.load("about:blank")  # or an address with a fragment would not load again
        if await visit.load(trial.url):
            trial.report("no-offline-page", "Opened again while offline, it shows the browser's error page.")
        else:
            await trial.compare(visit, "Opened again while offline")
    return "Cut the connection before the data came, restored it, and opened the page again while offline."


async def dns_failure(trial: Trial) -> str:
    own = {_host(trial.url), _host(trial.baseline.url)}
    others = sorted({_host(request.url) for request in trial.baseline.requests} - own)
    done = []
    if others:
        rules = ", ".join(["MAP * ~NOTFOUND", *(f"EXCLUDE {host}" for host in own)])
        async with trial.launch(f"--host-resolver-rules={rules}") as browser, trial.tab(browser) as (_, visit):
            await trial.load(visit)
            done.append(quotable(", ".join(others), 120))
            await trial.compare(visit, f"When {done[0]} cannot be found")
            require(any("NAME_NOT_RESOLVED" in each.failure for each in visit.requests), "No look-up failed.")
    if trial.baseline.asks_for(DATA_KINDS):
        async with trial.tab() as (context, visit):
            failed = await fail_requests(context, DATA_KINDS, "namenotresolved")
            await trial.load(visit)
            await trial.compare(visit, "When look-ups fail after the page's files have come")
            require(failed, "The page asked for no data this time.")
            done.append("the page's requests for data")
    if not done:
        raise NotApplicable("The page asks no other host, and asks for no data.")
    return f"Failed the look-ups for {', and for '.join(done)}."


async def blocked_assets(trial: Trial) -> str:
    used = {name: kinds for name, kinds in _ASSETS.items() if trial.baseline.asks_for(kinds)}
    if not used:
        raise NotApplicable("The page loads no script, style sheet, image, font or media.")
    for name, kinds in used.items():
        async with trial.tab() as (context, visit):
            failed = await fail_requests(context, kinds, "blockedbyclient")
            await trial.load(visit)
            look = await trial.compare(visit, f"With {name} blocked")
            require(failed, f"The page asked for no {name} this time.")
            for image in dict.fromkeys(look.mute_images) if "image" in kinds else ():
                trial.report("image-without-text", "When this image is blocked, no text stands in for it.", image)
    return f"Blocked in turn: {'; '.join(used)}."


async def throttling(trial: Trial) -> str:
    async with trial.tab() as (_, visit):
        rates = {"downloadThroughput": _BYTES_A_SECOND, "uploadThroughput": _BYTES_A_SECOND / 2}
        await visit.send("Network.emulateNetworkConditions", offline=False, latency=_LATENCY_MS, **rates)
        await visit.send("Emulation.setCPUThrottlingRate", rate=_CPU_SLOWDOWN)
        await trial.load(visit)
        await trial.compare(visit, "On a slow connection")
        paint = await visit.evaluate(probes.FIRST_PAINT)
        require(paint and paint["answered"] >= 0.9 * _LATENCY_MS, "The page came faster than the limit allows.")
        before = [request for request in visit.requests if request.url in paint["files"]]
        # The time alone would blame the page for a busy machine.
        if paint["ms"] > _SLOW_PAINT_MS and (size := sum(request.size for request in before)) > _HEAVY_BYTES:
            waited = f"{paint['ms'] / 1000:.1f} s, while {size // 1000} kB in {counted(len(before), 'file')} load"
            largest = max(before, key=lambda request: request.size)
            message = f"On a slow connection, nothing shows for {waited}. This is the largest."
            trial.report("slow-first-paint", message, largest.url)
    link = f"{_BYTES_A_SECOND * 8 / 1e6} Mbit/s with {_LATENCY_MS} ms of delay"
    return f"Loaded at {link}, on a processor {_CPU_SLOWDOWN} times slower."


def _host(url: str) -> str:
    return urlsplit(url).hostname or ""
