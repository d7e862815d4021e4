"""The system's Chromium under Playwright, pages that are watched for faults, and axe-core."""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from terret.base.locks import locked
from tests.support.runtimes import installer_env
from tests.support.user import PROJECT, User

__all__ = ["axe_violations", "chromium", "expect", "node_packages", "open_page", "screenshot", "settle", "visit"]

PACKAGES = PROJECT / "tests/web/packages"
PHONE_WIDTH = 375
_PATIENCE_MS = 60_000
_BROWSERS = ("chromium", "chromium-browser", "google-chrome")
_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
)
_REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation", (event) =>
    console.error(`CSP violation: ${event.violatedDirective} ${event.blockedURI}`))"""
_RUN_AXE = """async () => {
    await Promise.allSettled(document.getAnimations()
        .filter((animation) => animation.effect.getComputedTiming().endTime !== Infinity)
        .map((animation) => animation.finished));
    const { violations } = await axe.run({ resultTypes: ["violations"], preload: false });
    return violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.target}: ${node.failureSummary}`));
}"""

expect.set_options(timeout=_PATIENCE_MS)


@contextlib.contextmanager
def chromium():
    """While it is open, Playwright's event loop runs in this thread, and `asyncio.run` cannot."""
    program = next(filter(None, map(shutil.which, _BROWSERS)), None)
    assert program, "No Chromium is on PATH. Run `scripts/install-tools chromium`."
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as home:
        browser = playwright.chromium.launch(
            executable_path=program,
            args=_FLAGS,
            chromium_sandbox=os.geteuid() != 0,  # as root it does not start with its sandbox
            env={"HOME": home, "PATH": os.environ["PATH"], "LANG": "C.UTF-8"},
        )
        with contextlib.closing(browser):
            yield browser


class Watch:
    """Collects what no page may do: log an error, throw, break its CSP, open an alert or ask another origin."""

    def __init__(self, page):
        self._faults, self._allowed, self._origin = [], [], None
        page.add_init_script(_REPORT_VIOLATIONS)
        page.on("console", self._logged)
        page.on("pageerror", lambda error: self._faults.append(f"uncaught: {error.stack or error}"))
        page.on("dialog", self._alerted)
        page.on("request", self._requested)

    def allow(self, pattern):
        """For a fault that the test provokes. Chromium logs every failed request as an error."""
        self._allowed.append(pattern)

    def faults(self):
        return [fault for fault in self._faults if not any(re.search(pattern, fault) for pattern in self._allowed)]

    def _logged(self, message):
        if message.type == "error":
            self._faults.append(f"console: {message.text} ({message.location['url']})")

    def _alerted(self, dialog):
        self._faults.append(f"{dialog.type}: {dialog.message}")
        dialog.dismiss()

    def _requested(self, request):
        address = urlsplit(request.url)
        if request.is_navigation_request() and request.frame.parent_frame is None:
            self._origin = address.netloc
        elif address.scheme not in ("data", "blob") and address.netloc != self._origin:
            self._faults.append(f"request to another origin: {request.url}")


def open_page(browser, theme="light", width=1280, **options):
    """A page in a context of its own. Its `watch` holds its faults."""
    context = browser.new_context(color_scheme=theme, viewport={"width": width, "height": 800}, **options)
    context.set_default_timeout(_PATIENCE_MS)
    page = context.new_page()
    page.watch = Watch(page)
    return page


def visit(page, server, path="/"):
    """Loads an address of the studio, with the token the first time, and waits for its data."""
    signed_in = page.url.startswith(f"{server.url}/")
    page.goto(server.url + path + ("" if signed_in else f"{'&' if '?' in path else '?'}token={server.token}"))
    settle(page)


def settle(page):
    page.locator("main:not([aria-busy=true]):has(h1):not(:has([aria-busy=true]))").wait_for()


def screenshot(page, path):
    page.screenshot(path=path, full_page=True, animations="disabled", caret="initial")


def axe_violations(page):
    """Of all of axe-core's default rules, for the page as it is now."""
    if not page.evaluate("'axe' in window"):
        page.evaluate((node_packages() / "node_modules/axe-core/axe.min.js").read_text() + ";null")
    return page.evaluate(_RUN_AXE)


@functools.cache
def node_packages():
    """A folder in which Node.js finds the locked packages. They are installed once for each version of the lock."""
    digest = hashlib.sha256((PACKAGES / "package-lock.json").read_bytes()).hexdigest()
    folder = PROJECT / ".tools/web-packages"
    folder.mkdir(parents=True, exist_ok=True)
    stamp = folder / "installed"
    with locked(folder / "install.lock"):
        if not stamp.exists() or stamp.read_text() != digest:
            shutil.copytree(PACKAGES, folder, dirs_exist_ok=True)
            with tempfile.TemporaryDirectory() as home:
                command = ("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
                User(Path(home)).run(*command, cwd=folder, env=installer_env())
            stamp.write_text(digest)
    return folder


if __name__ == "__main__":
    node_packages()
