import sys

import pytest

from tests.support.provider import Provider
from tests.support.user import PROJECT

DEMO = PROJECT / "examples/demo"


def test_the_demo_fixes_the_example_and_says_that_it_is_scripted(user):
    assert "FAILED" in user.run(sys.executable, "-B", "-m", "unittest", cwd=DEMO / "project", code=1).stderr
    done = user.run(sys.executable, DEMO / "demo.py")
    assert "needs no key and costs nothing" in done.stdout and "+    share, rest = divmod" in done.stdout
    assert done.stderr.endswith("OK\n")


@pytest.mark.slow
def test_the_demo_takes_a_real_model(user):
    with Provider(f"script:{DEMO / 'model.yaml'}") as provider:
        done = user.run(sys.executable, DEMO / "demo.py", "--model", "openai:gpt-5", env=provider.env("openai"))
    assert "at your cost" in done.stdout and len(provider.requests) == 5
