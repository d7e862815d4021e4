"""The packages that add tools to the browser."""

from terret.browser.tool import Addon


def default_addons() -> list[Addon]:
    return []
