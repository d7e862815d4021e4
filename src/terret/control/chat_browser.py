"""The annotation that keeps `terret chat --browser`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from terret.control.chats import choose_session, set_annotation
from terret.control.store import Resource

BROWSER = "terret.dev/browser"


def wants_browser(session: Resource) -> bool:
    return session.annotations.get(BROWSER) == "true"


@contextlib.contextmanager
def choosing_browser(target: str | None, wanted: bool | None) -> Iterator[None]:
    """None leaves it as it is. A choice is taken back if the session does not open with it."""
    if wanted is None:
        yield
        return
    session = choose_session(target, Path.cwd())
    _keep(session.name, wanted)
    try:
        yield
    except Exception:
        _keep(session.name, wants_browser(session))
        raise


def _keep(name: str, wanted: bool) -> None:
    set_annotation(name, BROWSER, "true" if wanted else None)
