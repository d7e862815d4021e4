import pytest

from tests.support.runtimes import give_runtime
from tests.support.user import User

pytest_plugins = ["tests.support.deadline"]


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


@pytest.fixture(autouse=True)
def _private_home(tmp_path_factory, monkeypatch):
    """Code that a test calls in its own process never sees the real Terret home either."""
    monkeypatch.setenv("TERRET_HOME", str(tmp_path_factory.mktemp("terret-home")))


@pytest.fixture(params=["builtin", "claude"])
def runtime(request, user):
    """The name of each runtime in turn, ready for `user`."""
    give_runtime(user, request.param)
    return request.param
