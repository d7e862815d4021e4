from contextlib import contextmanager
from pathlib import Path

import pytest

from terret.base.errors import TerretError

EXPORT = Path(__file__).parent / "data" / "beads-export.jsonl"


@contextmanager
def refused(code, text=""):
    with pytest.raises(TerretError) as caught:
        yield
    assert caught.value.code == code, caught.value.message
    assert text in caught.value.message


def ready(graph):
    return {task.id for task in graph.ready(0)}
