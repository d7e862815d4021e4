import re
import sys

import pytest

from terret.base.terminal import strip_escapes
from tests.support.terminal import on_terminal


def screen_of(user, *arguments, env=None, **options):
    return on_terminal(user, *arguments, env={"TERM": "xterm-256color", "COLUMNS": "120"} | (env or {}), **options)[1]


@pytest.mark.slow
def test_a_terminal_shows_live_progress_and_asks_before_a_sensitive_change(user):
    repo = user.repo()
    model = user.steps({"shell": "sleep 1; printf 'a\\033[8mhidden\\n' > uv.lock"})
    screen = screen_of(user, "run", "Go", "--model", model, "--apply", cwd=repo, typed="n\n")
    text = strip_escapes(screen)
    assert text.index("… sleep 1") < text.index("✓ sleep 1") < text.index("Apply them?") < text.index("Succeeded")
    assert re.search(r"\d s · [\d,]+ tokens in, \d+ out", text)
    assert not (repo / "uv.lock").exists()

    run_id = user.json("runs", "list")[0]["id"]
    assert "\x1b[32m+a\\x1b[8mhidden" in screen_of(user, "runs", "diff", run_id, cwd=repo)
    assert "\x1b" not in screen_of(user, "runs", "show", run_id, cwd=repo, env={"NO_COLOR": "1"})
    screen_of(user, "runs", "apply", run_id, cwd=repo, typed="y\n")
    assert (repo / "uv.lock").exists()


@pytest.mark.slow
def test_the_first_output_comes_before_any_slow_import(user):
    done = user.run(
        sys.executable, "-X", "importtime", "-m", "terret", "run", "Go", "--model", user.steps(), cwd=user.repo()
    )
    lines = [line.rpartition("| ")[2].strip() for line in done.stderr.splitlines()]
    first_output = next(number for number, line in enumerate(lines) if line.startswith("Preparing"))
    started = next(number for number, line in enumerate(lines) if line.startswith("Run "))
    assert {"sqlite3", "yaml", "rich", "terret.runs"}.isdisjoint(lines[:first_output])
    assert {"acp", "asyncio", "pydantic", "genai_prices", "httpx2"}.isdisjoint(lines[:started])
    assert "acp" in lines and "pydantic_ai" not in lines
