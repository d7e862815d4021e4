"""Running a script as a worker, in a Chromium of its own that has no site, no cookie and no network."""

import asyncio
import base64
import contextlib
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from terret.browser.chromium import launch, new_context
from terret.browser.scripts.fetching import MAX_BODY_BYTES, MAX_FETCHES, FetchError, Request, Response

if TYPE_CHECKING:
    from playwright.async_api import Browser as Chromium

MAX_MEMORY_MB = 256

_LIMITS = {"resultChars": 20_000, "logChars": 4_000, "fetches": MAX_FETCHES, "bodyBytes": MAX_BODY_BYTES}
_MEASURE_SECONDS = 0.03
# Either of these two leaves the script without a network. The policy also keeps it from running fetched text as code.
_NO_NETWORK = "--host-resolver-rules=MAP * ~NOTFOUND"
_PAGE = """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; worker-src blob:">"""

Fetch = Callable[[Request], Awaitable[Response]]


@dataclass(frozen=True)
class Output:
    ok: bool
    text: str
    """What the script returned, or why it failed."""
    log: str = ""

    def to_json(self) -> dict[str, str]:
        return {"result" if self.ok else "error": self.text} | ({"log": self.log} if self.log else {})


async def run_isolated(source: str, fetch: Fetch, seconds: float) -> Output:
    from playwright.async_api import Error

    fetching: set[asyncio.Task[dict[str, object]]] = set()

    async def relay(request: str) -> dict[str, object]:
        fetching.add(task := asyncio.create_task(_answer(fetch, request)))
        await asyncio.wait([task])
        return {"error": "The run has ended."} if task.cancelled() else task.result()

    async with launch(None, flags=[_NO_NETWORK]) as chromium:
        try:
            page = await (await new_context(chromium)).new_page()
            await page.expose_function("terretFetch", relay)
            await page.set_content(_PAGE)
            over_memory = asyncio.create_task(_outgrown(await _processes(chromium)))
            host = Path(__file__).with_name("host.js").read_text()
            running = asyncio.create_task(page.evaluate(host, {"source": source, "limits": _LIMITS}))
            tasks = [running, over_memory]
            try:
                done, _ = await asyncio.wait(tasks, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in (*tasks, *fetching):
                    task.cancel()
                await asyncio.gather(*tasks, *fetching, return_exceptions=True)
            if over_memory in done:
                return Output(False, f"The script took more than {MAX_MEMORY_MB} MB of memory.")
            return Output(**running.result()) if done else Output(False, f"The script took more than {seconds:g} s.")
        except Error:
            return Output(False, "The script's browser crashed. It may have run out of memory.")


async def _answer(fetch: Fetch, text: str) -> dict[str, object]:
    try:
        asked = json.loads(text)
        headers = {str(name): str(value) for name, value in asked["headers"].items()}
        request = Request(str(asked["url"]), str(asked["method"]), headers, base64.b64decode(asked["body"]))
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return {"error": "The request cannot be read."}
    try:
        response = await fetch(request)
    except FetchError as error:
        return {"error": str(error)}
    body = base64.b64encode(response.body).decode()
    return {"status": response.status, "headers": [list(header) for header in response.headers], "body": body}


async def _processes(chromium: "Chromium") -> list[int]:
    found = await (await chromium.new_browser_cdp_session()).send("SystemInfo.getProcessInfo")
    return [process["id"] for process in found["processInfo"]]


async def _outgrown(ids: Sequence[int]) -> None:
    """Returns once these processes have grown by the limit. A bound on V8's heap would miss buffers and blobs."""
    import psutil

    def resident() -> int:
        total = 0
        for id in ids:
            with contextlib.suppress(psutil.Error):
                total += psutil.Process(id).memory_info().rss
        return total

    limit = resident() + MAX_MEMORY_MB * 1024 * 1024
    while resident() <= limit:
        await asyncio.sleep(_MEASURE_SECONDS)
