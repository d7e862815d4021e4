import pytest

from tests.support.unprivileged import UnprivilegedUser


@pytest.fixture
def nobody(tmp_path):
    user = UnprivilegedUser(tmp_path)
    assert user.run("id", "-u").stdout.strip() != "0"
    return user


@pytest.fixture(params=["user", "nobody"])
def anyone(request):
    """Whoever runs the tests, and then certainly not root."""
    return request.getfixturevalue(request.param)
