import contextlib
import threading

import pytest

from terret.reviews.diff.subject import open_subject


@pytest.fixture
def subject_of(user, monkeypatch):
    for name, value in user.env.items():
        monkeypatch.setenv(name, value)
    with contextlib.ExitStack() as stack:
        options = {"sandboxed": True, "timeout": 60, "cancel": threading.Event()}
        yield lambda repo: stack.enter_context(open_subject(repo, None, None, **options))
