import contextlib
import os
from pathlib import Path

import pytest

from tests.support.studio import Server

# Playwright and the profile are imported by the fixtures that need them, so that other tests do not wait for that.


@pytest.fixture
def start_studio(user):
    """Starts `terret studio` with these arguments, by default in a new repository. It ends with the test."""
    with contextlib.ExitStack() as servers:

        def start(*args, cwd=None, env=None):
            return servers.enter_context(Server(user, "studio", *args, cwd=cwd or user.repo(), env=env))

        yield start


@pytest.fixture(scope="module")
def browser():
    """Kept for one module only: while it is open, no other test of the process could call `asyncio.run`."""
    from tests.support.browser import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture
def new_page(browser):
    """Opens pages. The test fails if one of them logs an error, breaks its CSP or asks another origin."""
    from tests.support.browser import open_page

    pages = []

    def new(**options):
        pages.append(open_page(browser, **options))
        return pages[-1]

    yield new
    for page in pages:
        page.context.close()
    assert [fault for page in pages for fault in page.watch.faults()] == []


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Once the test is over its servers stop, and the streams that this breaks are no fault of a page."""
    try:
        return (yield)
    finally:
        if browser := getattr(item, "funcargs", {}).get("browser"):
            for page in (page for context in browser.contexts for page in context.pages):
                page.close()


@pytest.fixture(scope="session")
def node_packages():
    from tests.support.browser import node_packages

    return node_packages()


@pytest.fixture(scope="session")
def _profile_folder(tmp_path_factory):
    """Building the profile takes a minute. TERRET_TEST_PROFILE names a folder that keeps it between sessions."""
    kept = os.environ.get("TERRET_TEST_PROFILE")
    return Path(kept).resolve() if kept else tmp_path_factory.mktemp("profile")


@pytest.fixture
def profile(_profile_folder):
    from tests.support.studio_profile import open_profile

    with open_profile(_profile_folder) as profile:
        yield profile


@pytest.fixture
def seeded(profile):
    """A studio on the profile."""
    with profile.studio() as studio:
        yield studio
