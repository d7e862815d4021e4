"""Each signal decides between files that are otherwise alike. The loser always comes first by name."""

import pytest

from terret.base.git import find_repository
from terret.context.compiler import compile_context
from tests.support.user import write_files


def ranked(repo, query, **inputs):
    return list(compile_context(find_repository(repo), "repo-map", query=query, **inputs).files)


@pytest.mark.parametrize(
    ("query", "loser", "winner"),
    [
        ("retrying requests", ("a.rb", "send"), ("b.rb", "retry_request")),
        ("rate limit", ("a.rb", "limit; rate; other"), ("b.rb", "rateLimit")),
        ("fix parse_header", ("a.py", "parse_header()\n"), ("b.py", "def parse_header(): 1\n")),
        ("cookies expire", ("a.py", "cookie = 1"), ("cookie.py", "cookie = 1")),
        ("fix(auth): cache it", ("a/cache.py", "cache = 1"), ("auth/x.py", "cache = 1")),
        ("see b/util.py.", ("a/util.py", "x = 1"), ("b/util.py", "x = 1")),
        ("cart", ("a/tests/x.py", "cart()"), ("b/x.py", "cart()")),
        ("用户登录", ("a.py", "# 登录"), ("b.py", "# 检查用户登录状态")),
    ],
)
def test_the_better_match_comes_first(user, query, loser, winner):
    assert ranked(user.repo(dict([loser, winner])), query)[0] == winner[0]


def change(user, repo, message, *names):
    write_files(repo, {name: (repo / name).read_text() + "\n" for name in names})
    user.commit(repo, message)


def test_past_commit_messages_find_a_file_that_lacks_the_words(user):
    repo = user.repo({"a.py": "x = 1", "b.py": "y = 1"})
    change(user, repo, "Stop the flicker on resize", "b.py")
    change(user, repo, "Tidy", "a.py")
    assert ranked(repo, "screen flickers") == ["b.py"]


def test_recent_and_uncommitted_work_comes_first(user):
    repo = user.repo(dict.fromkeys(["a.py", "b.py", "c.py"], "cart = 1"))
    change(user, repo, "One", "b.py")
    change(user, repo, "Two", "c.py")
    assert ranked(repo, "cart") == ["c.py", "b.py", "a.py"]
    write_files(repo, {"a.py": "cart = 2"})
    assert ranked(repo, "cart")[0] == "a.py"


def test_a_file_that_changes_with_the_best_match_is_offered(user):
    repo = user.repo({"a.py": "x = 1", "b.py": "y = 1", "cart.py": "cart = 1"})
    change(user, repo, "One", "b.py", "cart.py")
    change(user, repo, "Two", "a.py")
    assert ranked(repo, "cart") == ["cart.py", "b.py"]


def test_history_that_head_cannot_reach_is_not_used(user):
    repo = user.repo({"a.py": "x = 1"})
    change(user, repo, "Stop the flicker", "a.py")
    assert ranked(repo, "flicker") == ["a.py"]
    user.git(repo, "checkout", "-q", "--detach", "HEAD~1")
    assert ranked(repo, "flicker") == []


def test_named_paths_come_first(shop):
    assert ranked(shop, "cart total", paths=["tests", "shop/limits.py"])[:3] == [
        "shop/limits.py",
        "tests/test_cart.py",
        "shop/cart.py",
    ]
