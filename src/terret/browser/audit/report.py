"""What an audit can find, and its report. Importing this needs no browser."""

import re
from dataclasses import asdict, dataclass
from typing import Literal

from terret.base.findings import Finding, Severity, fails, findings_document
from terret.base.terminal import strip_escapes

BASELINE = "baseline"
SCENARIOS = (
    "offline",
    "dns-failure",
    "blocked-assets",
    "throttling",
    "memory-pressure",
    "backgrounding",
    "denied-permissions",
    "private-mode",
    "interventions",
)
RULES: dict[str, tuple[Severity, str]] = {
    "uncaught-error": ("error", "Catch the failure where it happens, and let the rest of the page go on."),
    "page-blank": ("error", "Put text in the HTML itself, which stays until the app has drawn something."),
    "page-crashed": ("error", "Hold less in memory at once: load data in pages, and drop what is not shown."),
    "page-hung": ("error", "Look for a loop that retries or waits without ever yielding."),
    "silent-failure": ("warning", "Say what could not be loaded, and offer to try again."),
    "no-recovery": ("warning", "Load again on the `online` event, or retry with growing pauses."),
    "no-offline-page": ("warning", "Let a service worker answer with a cached page."),
    "image-without-text": ("warning", "Give it an `alt`, which is empty if the image only decorates."),
    "slow-first-paint": ("warning", "Defer, split or compress what loads before the first paint."),
    "memory-growth": ("warning", "Bound what timers add to lists, caches and the document."),
    "busy-while-hidden": ("warning", "Stop polling while `document.hidden`, and catch up on `visibilitychange`."),
    "browser-intervention": ("warning", "Stop relying on what the browser refused."),
}
"""Each rule's severity and remedy."""

Status = Literal["passed", "failed", "not-applicable", "not-applied"]

_MAX_TEXT = 300
_URL_SECRETS = re.compile(r"(https?://)(?:[^\s/@]*@)?([^\s?#]*)(?:[?#][^\s'\")]*)?")


@dataclass(frozen=True)
class PageFinding(Finding):
    """Its `file` is the address of a script, or of the page."""

    scenario: str
    next: str


@dataclass(frozen=True)
class Outcome:
    name: str
    status: Status
    note: str
    """What was done to the page, or why nothing was."""


@dataclass(frozen=True)
class Report:
    url: str
    scenarios: tuple[Outcome, ...]
    findings: tuple[PageFinding, ...]

    def fails(self, *, strict: bool) -> bool:
        return fails(self.findings, strict=strict) or any(each.status == "not-applied" for each in self.scenarios)

    def document(self) -> dict[str, object]:
        scenarios = [asdict(outcome) for outcome in self.scenarios]
        return {"url": self.url, "scenarios": scenarios, **findings_document(self.findings)}


def quotable(text: object, limit: int = _MAX_TEXT) -> str:
    """A page's text as one short line. Addresses lose their query and password, since reports get shared."""
    line = " ".join(strip_escapes(str(text)[: 20 * limit]).split())
    line = _URL_SECRETS.sub(r"\1\2", "".join(filter(str.isprintable, line)))
    return line if len(line) <= limit else f"{line[: limit - 1]}…"
