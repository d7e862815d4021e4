"""What a run with the browser needs before its agent starts."""

from dataclasses import dataclass, field

from terret.backends.kubernetes.settings import in_cluster
from terret.base.errors import RunError, TerretError
from terret.browser import fences
from terret.browser.chromium import require_chromium
from terret.gateway.apis import TOOLS_ROUTE
from terret.runs.receipt import Browsing
from terret.runs.store import Run

SERVER = "browser"
ROUTE = f"{TOOLS_ROUTE}/{SERVER}"
_HOW = (
    "The browser tools drive a real browser, in which localhost is where your commands run, so you can check a server "
    "that you start. To act on a site they need the owner's grant, which they ask for by themselves."
)


@dataclass(frozen=True)
class BrowserSetup:
    token: str = field(default_factory=fences.new_token)
    """That of its fences."""

    @property
    def instruction(self) -> str:
        return f"{_HOW} {fences.instruction(self.token)}"

    def among(self, servers: dict[str, str]) -> dict[str, str]:
        if SERVER in servers:
            message = f"Another MCP server of this run is called `{SERVER}`, as Terret's browser is."
            raise RunError("harness", message, "Rename it, or do without Terret's browser.")
        return servers | {SERVER: ROUTE}


def browser_setup() -> BrowserSetup:
    """Raises RunError if there can be no browser here."""
    if in_cluster():
        message = "A run on Kubernetes cannot have the browser."
        raise RunError("runtime-not-ready", message, "Run it on your own machine, or without the browser.")
    try:
        require_chromium()
    except TerretError as error:
        raise RunError("runtime-not-ready", error.message, error.next) from None
    return BrowserSetup()


def browsing_of(run: Run) -> Browsing:
    return run.receipt.setdefault("browser", Browsing(calls={}, notDone=0, origins=[], cards=[]))
