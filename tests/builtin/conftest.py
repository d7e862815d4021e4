import asyncio
import inspect

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs the `async def` tests of this folder, each on a loop of its own."""
    if inspect.iscoroutinefunction(test := pyfuncitem.obj):
        pyfuncitem.obj = lambda **fixtures: asyncio.run(test(**fixtures))
    try:
        return (yield)
    finally:
        pyfuncitem.obj = test
