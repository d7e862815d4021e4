"""The packages that add tools to the browser."""

from terret.browser.scripts import tools as scripts
from terret.browser.scripts.fetching import Egress
from terret.browser.session import Addon
from terret.browser.sites import tools as sites


def default_addons(egress: Egress | None = None) -> list[Addon]:
    """`egress` is what scripts may fetch from at most. Without it, they reach no host."""
    return [sites.ADDON, scripts.addon(egress or Egress())]
