"""`--start-until`, for a CI machine that is too slow for the whole suite. Each test that is left out is reported."""

import random
import time

import pytest


def pytest_addoption(parser):
    parser.addoption("--start-until", type=int, metavar="UNIX_TIME", help="skip the tests that would start later")


def pytest_collection_modifyitems(config, items):
    """The deadline seeds the order of the files, so that it is not always the same ones that are left out."""
    if deadline := config.getoption("--start-until"):
        items.sort(key=lambda item: random.Random(f"{deadline} {item.location[0]}").random())


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if (deadline := item.config.getoption("--start-until")) and time.time() > deadline:
        pytest.skip("NOT RUN: the time for this suite was up")
