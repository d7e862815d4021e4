"""Running an audit."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import AbstractAsyncContextManager

from playwright.async_api import Browser, Error

from terret.base.errors import RefusedError
from terret.browser.audit import device, network
from terret.browser.audit.report import BASELINE, SCENARIOS, Outcome, Report, Status, quotable
from terret.browser.audit.trial import Baseline, NotApplicable, NotApplied, Trial
from terret.browser.audit.visit import PageLost
from terret.browser.chromium import launch

_STEPS: dict[str, Callable[[Trial], Awaitable[str]]] = {
    "offline": network.offline,
    "dns-failure": network.dns_failure,
    "blocked-assets": network.blocked_assets,
    "throttling": network.throttling,
    "memory-pressure": device.memory_pressure,
    "backgrounding": device.backgrounding,
    "denied-permissions": device.denied_permissions,
    "private-mode": device.private_mode,
    "interventions": device.interventions,
}
_AT_ONCE = 3  # a scenario mostly waits
_LENIENT = ("--use-fake-device-for-media-stream", "--autoplay-policy=no-user-gesture-required")
_ANY_HOST = "--host-resolver-rules="


async def audit(
    url: str, *, only: Collection[str], ignore: Collection[str], loopback_only: bool, starting: Callable[[str], None]
) -> Report:
    """Runs the scenarios in `only`, or all. Raises RefusedError if the page does not load when nothing fails."""

    def launch_with(*flags: str, blocks_popups: bool = False) -> AbstractAsyncContextManager[Browser]:
        reach = () if loopback_only else (_ANY_HOST,)
        return launch(None, flags=[*_LENIENT, *reach, *flags], without=["--disable-popup-blocking"] * blocks_popups)

    async def run_in_turn(trial: Trial) -> Outcome:
        async with turns:
            starting(trial.scenario)
            return await _run(trial)

    turns = asyncio.Semaphore(_AT_ONCE)
    async with launch_with() as browser:
        starting(BASELINE)
        first = Trial(BASELINE, url, browser, launch_with, ignore)
        baseline = await _baseline(first)
        names = [name for name in SCENARIOS if name in only or not only]
        trials = [Trial(name, url, browser, launch_with, ignore, baseline) for name in names]
        async with asyncio.TaskGroup() as group:
            running = [group.create_task(run_in_turn(trial)) for trial in trials]
    findings = tuple(finding for trial in (first, *trials) for finding in trial.findings)
    return Report(quotable(url), tuple(task.result() for task in running), findings)


async def _baseline(trial: Trial) -> Baseline:
    try:
        async with trial.tab() as (_, visit):
            problem = await visit.load(trial.url) or (f"its status is {visit.status}" if visit.status >= 400 else "")
            if not problem:
                look = await trial.look_until(visit, lambda look: not look.is_blank)
                problem = "it shows nothing" if look.is_blank else ""
            if not problem:
                trial.report_errors(visit, "With nothing failing")
                return Baseline(visit.url, look, tuple(visit.requests), tuple(visit.errors))
            problem += "".join(f" ({error})" for error in list(visit.errors)[:1])
    except (PageLost, Error) as error:
        problem = quotable(error).removesuffix(".")
    message = f"{quotable(trial.url)} does not load even when nothing fails: {problem}."
    raise RefusedError("page-not-loaded", message, "Start your app, and check that a browser shows this address.")


async def _run(trial: Trial) -> Outcome:
    status: Status = "passed"
    try:
        note = await _STEPS[trial.scenario](trial)
    except PageLost as loss:
        trial.report(loss.rule, note := str(loss))
        status = "failed" if trial.findings else "not-applied"
    except NotApplicable as reason:
        status, note = "not-applicable", str(reason)
    except NotApplied as reason:
        status, note = "not-applied", str(reason)
    except Error as error:
        status, note = "not-applied", f"Chromium refused: {quotable(error.message)}"
    except RefusedError as error:  # its own Chromium did not start
        status, note = "not-applied", error.message
    return Outcome(trial.scenario, "failed" if status == "passed" and trial.findings else status, note)
