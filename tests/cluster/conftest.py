import pytest

from tests.support.cluster import new_namespace
from tests.support.installation import new_installation


@pytest.fixture(scope="module")
def namespace():
    """An empty one, without an installation."""
    with new_namespace() as made:
        yield made


@pytest.fixture(scope="session")
def installation():
    """All tests share it, so each names its resources apart, and leaves it running."""
    with new_installation() as made:
        yield made
