"""Terret's Python API: the names in `__all__`, here and in `terret.exec`. All else is private."""

# Every command passes through this file, so it imports nothing, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from terret.base.errors import TerretError
    from terret.experiments.decision import Verdict, decide
    from terret.language.revision import Revision, resolve_harness
    from terret.web.agui.endpoint import agui_app

__all__ = ["Revision", "TerretError", "Verdict", "agui_app", "decide", "resolve_harness"]

_HOMES = {
    "Revision": "terret.language.revision",
    "TerretError": "terret.base.errors",
    "Verdict": "terret.experiments.decision",
    "agui_app": "terret.web.agui.endpoint",
    "decide": "terret.experiments.decision",
    "resolve_harness": "terret.language.revision",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
