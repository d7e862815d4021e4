"""What the user is told when git fails."""

import pytest

from terret.base.git import GitError, git


@pytest.mark.parametrize("options", [(), ("--literal-pathspecs",), ("-c", "core.quotepath=false")])
def test_a_failure_names_the_command_and_not_an_option_before_it(user, options):
    with pytest.raises(GitError, match=r"^git ls-files failed: "):
        git(user.repo({"a": ""}), *options, "ls-files", "--no-such-option")
