import pytest


@pytest.fixture(autouse=True)
def _users_home(user, _private_home, monkeypatch):
    """The tests ask the user's controller from their own process, as any client can."""
    monkeypatch.setenv("TERRET_HOME", str(user.terret_home))
