import pytest

from tests.support.cluster import new_namespace


@pytest.fixture(scope="module")
def namespace():
    """An empty one, without an installation."""
    with new_namespace() as made:
        yield made
