"""One browser session's scripts: running them, and firing their schedules for as long as the session lasts."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Callable

from terret.browser.ledger import open_ledger
from terret.browser.scripts import store
from terret.browser.scripts.fetching import Egress, Fetcher
from terret.browser.scripts.isolation import Output, run_isolated
from terret.browser.scripts.script import Repeat, Script
from terret.browser.session import Browser
from terret.browser.tool import Need

_POLL_SECONDS = 1


def approval(name: str, script: Script, repeat: Repeat | None = None) -> Need:
    summary = f"run the script {name}" + (f" {repeat}" if repeat else "")
    return Need("script", "", script.digest(repeat), summary, script.card_text(repeat))


def ledger_detail(name: str, script: Script) -> str:
    return f"{name} {script.id}, hosts: {', '.join(script.hosts) or 'none'}"


class Runner:
    def __init__(self, browser: Browser, egress: Egress) -> None:
        self.schedules: dict[str, asyncio.Task[None]] = {}
        self._browser, self._fetcher = browser, Fetcher(egress)
        self._firing = asyncio.Lock()

    async def run(self, script: Script, approved: Callable[[], bool]) -> Output:
        with self._fetcher.registered(script.hosts, approved) as run:
            fetch = functools.partial(self._fetcher.fetch, run)
            return await run_isolated(script.source, fetch, self._browser.patience)

    def schedule(self, name: str, script: Script, repeat: Repeat) -> str:
        held = contextlib.ExitStack()
        id = held.enter_context(store.held_schedule(script, repeat, self._browser.task))
        self.schedules[id] = task = asyncio.create_task(self._repeat(id, name, script, repeat))
        task.add_done_callback(lambda _: held.close())
        return id

    async def close(self) -> None:
        for task in self.schedules.values():
            task.cancel()
        await asyncio.gather(*self.schedules.values(), return_exceptions=True)

    async def _repeat(self, id: str, name: str, script: Script, repeat: Repeat) -> None:
        need = approval(name, script, repeat)

        def approved() -> bool:
            if not self._browser.owner.allows(need):
                store.end_schedule(id, "approval-ended")
            return store.is_active(id)

        try:
            due = time.monotonic()
            for _ in range(repeat.times):
                due = max(due + repeat.every_seconds, time.monotonic())
                while (left := due - time.monotonic()) > 0 and approved():
                    await asyncio.sleep(min(left, _POLL_SECONDS))
                async with self._firing:
                    if not approved():
                        return
                    await self._fire(id, name, script, approved)
            store.end_schedule(id, "done")
        except Exception as error:  # nobody awaits this task, so the schedule must say what stopped it
            store.record_firing(id, Output(False, str(error)).to_json())
            store.end_schedule(id, "failed")

    async def _fire(self, id: str, name: str, script: Script, approved: Callable[[], bool]) -> None:
        with open_ledger(self._browser.folder) as ledger:
            row = ledger.begin(self._browser.task, "scheduled_script", True)
            ledger.describe(row, "", f"{id}: {ledger_detail(name, script)}")
            output = await self.run(script, approved)
            ledger.end(row, "done" if output.ok else "failed")
        store.record_firing(id, output.to_json())
        self._browser.report(f"Schedule {id} has fired. Use list_scripts for its result.")
