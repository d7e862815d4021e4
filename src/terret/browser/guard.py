"""The one way to the browser's tools: it validates each call, writes the ledger, bounds the time and fences."""

import asyncio
import contextlib
import functools
import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from terret.base.errors import TerretError
from terret.base.wording import cut_at
from terret.browser import actions, cookies, fences, navigation, reading
from terret.browser.addons import default_addons
from terret.browser.faults import REFUSALS, explain
from terret.browser.ledger import Ledger, Outcome, browser_folder, open_ledger
from terret.browser.screenshots import keep_screenshot
from terret.browser.session import Addon, Browser, Call, Tool
from terret.browser.tool import Arguments, Denied, Owner, Refusal, Result

if TYPE_CHECKING:
    from playwright.async_api import Browser as Chromium

MAX_RESULT_CHARACTERS = 50_000
_MAX_QUOTED = 2000


@dataclass(frozen=True)
class Reply:
    """Ready for the model. Pass it on whole: cutting it would leave a fence open."""

    text: str
    outcome: Outcome = "done"
    code: str = ""
    """Names the error, if there is one."""
    image: bytes | None = None

    @property
    def is_error(self) -> bool:
        return self.outcome != "done"


class Guard:
    """Chromium starts at the first call that needs it. Calls take turns."""

    def __init__(
        self,
        owner: Owner,
        proxy_url: str | None,
        folder: Path | None = None,
        developer: bool = False,
        *,
        task: str = "",
        token: str | None = None,
        patience: float = 30,
        addons: Sequence[Addon] | None = None,
        chromium: "Chromium | None" = None,
    ) -> None:
        """`task` names the caller in the ledger. A `chromium` from `launch` is shared, and left running."""
        addons = default_addons() if addons is None else addons
        self.tools: list[Tool] = [
            *navigation.TOOLS,
            *reading.TOOLS,
            *actions.TOOLS,
            *cookies.TOOLS,
            *(cookies.DEVELOPER_TOOLS if developer else ()),
            *(tool for addon in addons for tool in addon.tools),
        ]
        self.token = token or fences.new_token()
        self.instruction = fences.instruction(self.token)
        self.browser = Browser(
            owner, proxy_url, folder or browser_folder(), task=task, patience=patience, addons=addons, chromium=chromium
        )
        self._turn = asyncio.Lock()
        self._opened = contextlib.ExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        with self._opened:
            await self.browser.close()

    async def call(self, name: str, arguments: Arguments | None = None) -> Reply:
        """What goes wrong comes back as a reply too."""
        if not (tool := next((tool for tool in self.tools if tool.name == name), None)):
            names = ", ".join(tool.name for tool in self.tools)
            return self._error(Refusal("no-tool", "There is no such tool.", f"Use one of: {names}."), "refused")
        async with self._turn:
            try:
                # The row comes first, so that nothing happens which the ledger does not hold.
                row = self._ledger.begin(self.browser.task, name, tool.irreversible)
                reply = await self._answer(tool, {} if arguments is None else arguments, row)
                self._ledger.end(row, reply.outcome)
            except TerretError as error:
                return self._error(error, "failed")
            except (sqlite3.Error, OSError) as error:
                message = f"The browser cannot write its records: {error}."
                return self._error(Refusal("no-records", message, "Ask the user to check the disk."), "failed")
            return reply

    @functools.cached_property
    def _ledger(self) -> Ledger:
        return self._opened.enter_context(open_ledger(self.browser.folder))

    async def _answer(self, tool: Tool, arguments: Arguments, row: int) -> Reply:
        deadline = asyncio.timeout(self.browser.patience + tool.seconds)
        call = Call(tool.name, deadline, functools.partial(self._ledger.describe, row))
        try:
            result = await self._run(tool, _validated(tool, arguments), call)
        except Denied as denial:
            return self._error(denial, "denied")
        except Refusal as refusal:
            return self._error(refusal, "failed" if refusal.code.endswith("-failed") else "refused")
        except Exception as error:
            if not (fault := await explain(self.browser, call.tab, error)):
                self._ledger.end(row, "failed")
                raise
            return self._error(fault, "refused" if fault.code in REFUSALS else "failed")
        if result.image:
            keep_screenshot(self.browser.folder, row, result.image)
        text = result.data if isinstance(result.data, str) else json.dumps(result.data, ensure_ascii=False)
        text = cut_at(text, MAX_RESULT_CHARACTERS)
        return Reply(self._compose("", text) if result.untrusted else self._compose(text, ""), image=result.image)

    async def _run(self, tool: Tool, arguments: Arguments, call: Call) -> Result:
        async with call.deadline:
            self.browser.call = call
            try:
                return await tool.run(self.browser, arguments)
            finally:
                self.browser.call = None

    def _error(self, error: TerretError, outcome: Outcome) -> Reply:
        quoted = error.quoted[:_MAX_QUOTED] if isinstance(error, Refusal) else ""
        return Reply(self._compose(f"{error.message}\n{error.next}", quoted), outcome, error.code)

    def _compose(self, trusted: str, untrusted: str) -> str:
        untrusted = "\n".join(filter(None, [untrusted, *self.browser.take_events()]))
        return "\n".join(filter(None, [trusted, untrusted and fences.fence(untrusted, self.token)]))


def _validated(tool: Tool, arguments: Arguments) -> Arguments:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    if error := best_match(Draft202012Validator(tool.schema).iter_errors(arguments)):
        # The validator's own words repeat the value, which the model may have copied from a page.
        place = "".join(f"{part}: " for part in list(error.absolute_path)[:1])
        message = f"The arguments do not fit the schema of {tool.name}."
        raise Refusal("bad-arguments", message, "Correct them.", quoted=f"{place}{error.message[-300:]}")
    properties = tool.schema.get("properties", {})
    # JSON Schema counts 2.0 as an integer.
    return {k: int(v) if properties.get(k, {}).get("type") == "integer" else v for k, v in arguments.items()}
