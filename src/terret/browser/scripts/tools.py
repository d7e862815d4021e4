"""The model's tools for scripts. A script takes no arguments, so all that it sends is in the source on its card."""

import functools
from collections.abc import Awaitable, Callable

from terret.base.errors import TerretError
from terret.browser.scripts import store
from terret.browser.scripts.fetching import Egress
from terret.browser.scripts.runner import Runner, approval, ledger_detail
from terret.browser.scripts.script import (
    MAX_EVERY_SECONDS,
    MAX_HOSTS,
    MAX_SOURCE_CHARS,
    MAX_TIMES,
    Repeat,
    Script,
    new_script,
)
from terret.browser.session import Addon, Browser, Tool
from terret.browser.tool import Arguments, Refusal, Result, schema

MAX_SCHEDULES = 8

_START_SECONDS = 90
_ID = {"type": "string", "maxLength": 16}


def _saved(arguments: Arguments) -> tuple[str, Script]:
    if not (saved := store.find_script(arguments["script"])):
        raise Refusal("no-script", "There is no such script.", "Use list_scripts or create_script.")
    return saved["name"], store.script_of(saved)


async def _approve(browser: Browser, name: str, script: Script, repeat: Repeat | None = None) -> None:
    browser.record("", ledger_detail(name, script))
    await browser.require(approval(name, script, repeat))


async def _create(_runner: Runner, browser: Browser, arguments: Arguments) -> Result:
    try:
        script = new_script(arguments["source"], arguments.get("hosts", ()))
    except TerretError as error:
        raise Refusal(error.code, "The script is not valid.", error.next, quoted=error.message) from None
    await _approve(browser, arguments["name"], script)
    store.save_script(arguments["name"], script)
    return Result({"script": script.id}, untrusted=False)


async def _run(runner: Runner, browser: Browser, arguments: Arguments) -> Result:
    name, script = _saved(arguments)
    await _approve(browser, name, script)
    output = await runner.run(script, functools.partial(browser.owner.allows, approval(name, script)))
    if not output.ok:
        quoted = f"{output.text}\n{output.log}".strip()
        raise Refusal("script-failed", "The script failed.", "Correct it, and create it again.", quoted=quoted)
    return Result(output.to_json())


async def _schedule(runner: Runner, browser: Browser, arguments: Arguments) -> Result:
    name, script = _saved(arguments)
    if sum(not task.done() for task in runner.schedules.values()) >= MAX_SCHEDULES:
        raise Refusal("too-many-schedules", f"{MAX_SCHEDULES} schedules are active.", "Use cancel_schedule.")
    repeat = Repeat(arguments["everySeconds"], arguments["times"])
    await _approve(browser, name, script, repeat)
    return Result({"schedule": runner.schedule(name, script, repeat)}, untrusted=False)


async def _list(runner: Runner, browser: Browser, _arguments: Arguments) -> Result:
    scripts = [
        {"script": saved["id"], "name": saved["name"], "hosts": saved["hosts"]}
        for saved in store.list_scripts()
        if browser.owner.allows(approval(saved["name"], store.script_of(saved)))
    ]
    schedules = [
        {"schedule": one["id"], **{key: one[key] for key in ("script", "everySeconds", "times", "fired", "state")}}
        | {"last": next(reversed(one["results"]), None)}
        for one in reversed(store.list_schedules())
        if one["id"] in runner.schedules
    ]
    return Result({"scripts": scripts, "schedules": schedules})


async def _cancel(runner: Runner, browser: Browser, arguments: Arguments) -> Result:
    if (id := arguments["schedule"]) not in runner.schedules:
        raise Refusal("no-schedule", "This session has no such schedule.", "Use list_scripts.")
    browser.record("", id)
    store.end_schedule(id, "cancelled")
    return Result("It will not fire again.", untrusted=False)


async def _close(browser: Browser) -> None:
    if runner := browser.state.get("scripts"):
        await runner.close()


def addon(egress: Egress) -> Addon:
    def with_runner(
        run: Callable[[Runner, Browser, Arguments], Awaitable[Result]],
    ) -> Callable[[Browser, Arguments], Awaitable[Result]]:
        return lambda browser, given: run(browser.state.setdefault("scripts", Runner(browser, egress)), browser, given)

    create = schema(
        "name",
        "source",
        name={"type": "string", "minLength": 1, "maxLength": 40, "not": {"pattern": "[^A-Za-z0-9_-]"}},
        source={"type": "string", "maxLength": MAX_SOURCE_CHARS},
        hosts={
            "type": "array",
            "maxItems": MAX_HOSTS,
            "items": {"type": "string", "maxLength": 260},
            "description": "Each public host that it fetches from, such as api.example.org.",
        },
    )
    schedule = schema(
        "script",
        "everySeconds",
        "times",
        script=_ID,
        everySeconds={"type": "integer", "minimum": 1, "maximum": MAX_EVERY_SECONDS},
        times={"type": "integer", "minimum": 1, "maximum": MAX_TIMES},
    )
    tools = [
        Tool(
            "create_script",
            "Save JavaScript for the owner to approve. The source is the body of an async function, and returns its "
            "result. It has no page, DOM or cookies: only console and a fetch that follows no redirect.",
            create,
            with_runner(_create),
        ),
        Tool(
            "run_script",
            "Run a saved script once.",
            schema("script", script=_ID),
            with_runner(_run),
            seconds=_START_SECONDS,
        ),
        Tool(
            "schedule_script",
            "Run a saved script after each interval, while this session and the owner's approval last.",
            schedule,
            with_runner(_schedule),
        ),
        Tool(
            "list_scripts",
            "The scripts that you may run, and this session's schedules with the last result of each.",
            schema(),
            with_runner(_list),
            irreversible=False,
        ),
        Tool("cancel_schedule", "End a schedule.", schema("schedule", schedule=_ID), with_runner(_cancel)),
    ]
    return Addon(tools, on_close=_close)
