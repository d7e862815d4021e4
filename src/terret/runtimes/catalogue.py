"""The agents that Terret knows."""

import importlib
import pkgutil

from terret.base.errors import TerretError
from terret.runtimes import vendors
from terret.runtimes.entry import Entry

BUILTIN = "builtin"

_MODULES = (importlib.import_module(f"{vendors.__name__}.{m.name}") for m in pkgutil.iter_modules(vendors.__path__))
CATALOGUE: dict[str, Entry] = dict(sorted((module.ENTRY.name, module.ENTRY) for module in _MODULES))


def catalogue_entry(name: str) -> Entry:
    if name not in CATALOGUE:
        raise TerretError("unknown-runtime", f"There is no runtime {name!r}.", f"Use one of: {', '.join(CATALOGUE)}.")
    return CATALOGUE[name]
