import pytest


@pytest.mark.parametrize("listing", ["runs list", "job list", "task list", "task ready"])
def test_a_limit_beyond_any_integer_of_the_store_lists_all(user, listing):
    assert user.json(*listing.split(), "--limit", "9" * 20, cwd=user.repo()) == []
