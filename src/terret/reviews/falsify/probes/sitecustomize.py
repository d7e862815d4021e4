"""Loaded by the project's own Python, of any version: has unittest write down each test's outcome."""

import importlib.machinery
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_REPORTS = os.environ.get("TERRET_TEST_REPORTS", "")
_OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def _describe(test: "Any") -> "dict[str, Any]":
    import inspect

    test = getattr(test, "test_case", test)
    kind = type(test)
    if kind.__name__ == "_ErrorHolder":  # as in "setUpClass (module.Class)"
        return {"path": test.description.partition("(")[2].rstrip(")").split("."), "whole": True}
    if kind.__module__ == "unittest.loader":
        return {"path": test._testMethodName.split("."), "whole": True}
    module = kind.__module__
    if module == "__main__":
        module = os.path.splitext(os.path.basename(sys.modules[module].__file__ or ""))[0]
    code = inspect.unwrap(getattr(test, test._testMethodName)).__code__
    path = [*module.split("."), kind.__name__, test._testMethodName]
    return {"path": path, "file": os.path.abspath(code.co_filename), "line": code.co_firstlineno}


def _record(test: "Any", outcome: str, error: "Any") -> None:
    import json

    record = dict(_describe(test), family="python", outcome=outcome)
    if isinstance(error, tuple):
        text = str(error[1]).strip()
        record["message"] = text.splitlines()[-1] if record.get("whole") else f"{error[0].__name__}: {text[:500]}"
    descriptor = os.open(f"{_REPORTS}/unittest-{os.getpid()}", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(descriptor, f"{json.dumps(record)}\n".encode())
    os.close(descriptor)


def _watch(result: "Any", name: str) -> None:
    import contextlib

    original = getattr(result, name)

    def method(self: "Any", test: "Any", *details: "Any", **options: "Any") -> "Any":
        last = details[-1] if details else None
        if name != "addSubTest" or last is not None:
            with contextlib.suppress(Exception):
                _record(test, _OUTCOMES[name], last)
        return original(self, test, *details, **options)

    setattr(result, name, method)


class _Finder:
    """Waits for unittest to be imported, so that other programs find nothing changed."""

    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "Any":
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name == "unittest.result" else None
        if spec:
            execute = spec.loader.exec_module

            def exec_module(module: "Any") -> None:
                execute(module)
                for method in _OUTCOMES:
                    _watch(module.TestResult, method)

            spec.loader.exec_module = exec_module
        return spec


def _run_the_one_that_this_hides() -> None:
    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    spec: Any = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader and spec.origin != __file__:
        module = type(sys)("sitecustomize")
        module.__file__ = spec.origin
        spec.loader.exec_module(module)


if __name__ == "sitecustomize" and _REPORTS:
    sys.meta_path.insert(0, _Finder())
    _run_the_one_that_this_hides()
