"""Turning what went wrong in Chromium into an error for the model, and leaving the browser fit for the next call."""

import re

from terret.browser.session import Browser
from terret.browser.tabs import Tab
from terret.browser.tool import Refusal

REFUSALS = {
    "stale-ref": ("That ref is stale: it is not of the latest snapshot, or its element changed.", "Use find_elements."),
    "moved": ("The page went to another origin, so nothing was done.", "Use list_tabs to see where it is."),
    "disabled": ("That element is disabled or read-only.", "Do first what enables it."),
    "not-editable": ("That element takes no text.", "Use click_element or select_option, or another ref."),
    "not-a-select": ("That element is no <select>.", "Open it with click_element, then use find_elements."),
    "no-option": ("That element has no such option, or takes only one.", "Use find_elements to see its options."),
}
"""What world.js throws, before anything is done."""


def refusal(code: str) -> Refusal:
    return Refusal(code, *REFUSALS[code])


async def explain(browser: Browser, tab: Tab | None, error: Exception) -> Refusal | None:
    """None if `error` is no fault of a page or of Chromium."""
    # The lines after the first are Playwright's log, which repeats typed text.
    reason, _, log = str(error).partition("\n")
    if (thrown := re.fullmatch(r"[\w.]+: Error: terret:([a-z-]+)", reason)) and thrown[1] in REFUSALS:
        return refusal(thrown[1])
    if await browser.has_died():
        return Refusal("browser-gone", "Chromium has ended, with all its tabs and cookies.", "Use open_tab.")
    if not isinstance(error, TimeoutError) and not type(error).__module__.startswith("playwright."):
        return None
    if tab and (lost := await _revive(browser, tab)):
        return lost
    if "intercepts pointer events" in log:
        return Refusal("covered", "Another element covers that one.", "Close what covers it, or take a screenshot.")
    if isinstance(error, TimeoutError) or "Timeout" in reason:
        return Refusal("timeout", "The page was not ready in time.", "Use read_page to see its state.")
    return Refusal("page-error", "The browser could not do that.", "Use read_page to see why.", quoted=reason)


async def _revive(browser: Browser, tab: Tab) -> Refusal | None:
    seconds = browser.patience / 6
    if await tab.title(seconds) is not None:
        return None
    if tab.id in browser.tabs:
        await tab.stop_loading(seconds)
        if await tab.title(seconds) is not None:
            return None
    if tab.id not in browser.tabs:
        return Refusal("tab-gone", f"Tab {tab.id} crashed or was closed.", "Use open_tab.")
    await browser.close_tab(tab)
    return Refusal("tab-hung", f"Tab {tab.id} stopped responding, and was closed.", "Use open_tab.")
