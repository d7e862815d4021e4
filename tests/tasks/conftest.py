import time

import pytest

from terret.tasks.graph import open_graph


class Clock:
    def __init__(self):
        self.now = 1_800_000_000.0

    def time(self):
        self.now += 0.00001
        return self.now


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(time, "time", clock.time)
    return clock


@pytest.fixture
def graph(tmp_path):
    with open_graph(tmp_path / "tasks.db") as graph:
        graph.database.execute("PRAGMA synchronous = OFF")
        yield graph


@pytest.fixture
def repo(user):
    return user.repo()


@pytest.fixture
def task(user, repo):
    """Types `terret task ... --json` in `repo`, or in `cwd`, and returns the document."""
    return lambda *args, **options: user.json("task", *args, **{"cwd": repo, **options})
