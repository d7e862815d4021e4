"""Finding the system's Chromium, and starting it with nothing of the user's."""

import contextlib
import importlib.util
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from terret.base.errors import RefusedError
from terret.browser import world

if TYPE_CHECKING:
    from playwright.async_api import Browser as Chromium
    from playwright.async_api import BrowserContext, ProxySettings

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_NOWHERE = "nowhere.invalid"
"""Never resolves. No flag stops all of Chromium's own calls to its maker, so they are sent here."""
_FLAGS = (
    f"--autofill-server-url=http://{_NOWHERE}",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--disable-gpu",
    "--disable-quic",
    "--no-pings",
    "--js-flags=--max-old-space-size=1024",
    # What is left of WebRTC, should a page find a way to it, can only use the proxy.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    # This replaces Playwright's own list, which is the first two.
    "--enable-features=CDPScreenshotNewSurface,SkipListAccountsWithoutGaiaCookies,WebMCP",
    "--enable-blink-features=WebMCP",
    # Chromium itself reaches loopback alone, where the proxy is. The rule also covers literal addresses.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE ::1, EXCLUDE localhost, EXCLUDE *.localhost",
)
_NO_WEBRTC = """for (const name of Object.getOwnPropertyNames(globalThis))
    if (/^(webkit)?RTC/.test(name)) delete globalThis[name];"""


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, _PROGRAMS)), None)


def require_chromium() -> str:
    """The program's path. Raises an error that says what to install if it or Playwright is missing."""
    if importlib.util.find_spec("playwright") is None:
        advice = "Install the extra terret[browser]: run `uv tool install '.[browser]'` in Terret's clone."
        raise RefusedError("no-playwright", "The browser needs Playwright.", advice)
    if not (program := find_chromium()):
        raise RefusedError(
            "no-chromium", "No Chromium is on PATH.", "Install it with your package manager: apt install chromium."
        )
    return program


@contextlib.asynccontextmanager
async def launch(
    proxy_url: str | None, *, flags: Sequence[str] = (), without: Sequence[str] = ()
) -> AsyncIterator["Chromium"]:
    """A headless Chromium with a throwaway profile. It is driven through a pipe, and so ends when Terret does.

    With `proxy_url`, which is on loopback, only a `new_context` that is given it reaches anything. With None, only
    loopback can be reached. `without` names flags of Playwright's to leave out.
    """
    program = require_chromium()
    from playwright.async_api import Error, async_playwright

    with tempfile.TemporaryDirectory(prefix="terret-browser-", ignore_cleanup_errors=True) as home:
        async with async_playwright() as playwright:
            await playwright.selectors.register(world.ENGINE, world.source(), content_script=True)
            try:
                chromium = await playwright.chromium.launch(
                    executable_path=program,
                    args=[*_FLAGS, *([] if proxy_url else ["--no-proxy-server"]), *flags],
                    ignore_default_args=list(without),
                    proxy={"server": f"http://{_NOWHERE}", "bypass": "<-loopback>"} if proxy_url else None,
                    chromium_sandbox=os.geteuid() != 0,  # as root it does not start with its sandbox
                    env=_environment(Path(home)),
                    handle_sigint=False,
                )
            except Error as error:
                raise _not_started(program, error.message) from None
            try:
                yield chromium
            finally:
                with contextlib.suppress(Exception):  # a dead driver raises no narrower class
                    await chromium.close()


async def new_context(chromium: "Chromium", proxy_url: str | None = None, **options: Any) -> "BrowserContext":
    """Cookies and storage of its own, with no downloads and no WebRTC. `options` are Playwright's."""
    context = await chromium.new_context(accept_downloads=False, proxy=_proxy(proxy_url), **options)
    await context.add_init_script(_NO_WEBRTC)
    return context


def _environment(home: Path) -> dict[str, str | float | bool]:
    # For a mailto: link, Chromium starts a program of the desktop without asking, and gives it the page's text.
    (stand_ins := home / "bin").mkdir()
    for opener in ("xdg-email", "xdg-open"):
        (stand_ins / opener).symlink_to(shutil.which("false", path=os.defpath) or "/bin/false")
    return {"HOME": str(home), "PATH": f"{stand_ins}:{os.environ.get('PATH', os.defpath)}", "LANG": "C.UTF-8"}


def _proxy(url: str | None) -> "ProxySettings | None":
    if url is None:
        return None
    parts = urlsplit(url)
    server = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    # Without the first rule, Chromium would reach loopback and link-local addresses by itself.
    settings: ProxySettings = {"server": server, "bypass": f"<-loopback>,{_NOWHERE}"}
    if parts.username:
        settings["username"], settings["password"] = unquote(parts.username), unquote(parts.password or "")
    return settings


def _not_started(program: str, log: str) -> RefusedError:
    if "No usable sandbox" in log or "sandboxing failed" in log:
        return RefusedError(
            "chromium-sandbox",
            f"{program} cannot start its own sandbox, and Terret does not run it without.",
            "Allow unprivileged user namespaces, or install your system's chromium-sandbox package.",
        )
    reason = log.partition("\n")[0]
    return RefusedError("chromium-failed", f"{program} did not start: {reason}", f"Check that `{program}` runs.")
