"""Turns of a running session: their time against the same turns on bare ACP, and the controller's memory.

    python benchmarks/chat.py [--runtime NAME] [--turns N] [--memory-turns N] [--terret-home DIR]

Both sides run the same agent against the same stand-in provider, which answers at once, and they alternate. A turn is
timed from a client that is running already. Exits 1 if a target is missed.
"""

import argparse
import asyncio
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import acp
import psutil
from acp import schema
from offline import run_again_offline

from terret.backends.local import local_backend
from terret.controller.client import ask
from terret.runs.conversation import write_home_files
from terret.runtimes.catalogue import CATALOGUE
from terret.runtimes.command import runtime_command
from terret.runtimes.entry import Wiring
from terret.runtimes.installation import inspect_runtime
from tests.support.controller import RunningController
from tests.support.provider import KEY, Provider
from tests.support.runtimes import installer_env
from tests.support.user import User

MAX_RATIO = 1.2
MAX_GROWTH = 1.03
MODEL = "claude-sonnet-4-5"
WARM_UP = 5
REST_SECONDS = 0.6
MEMORY_WARM_UP = 50
MIB = 1024 * 1024
MESSAGES = {"a command and an answer": "Run a command", "an answer alone": "Say a word"}
RULES = ({"when": {"last": "Run a command"}, "shell": "echo ran"}, {"say": "Done."})


class BareClient:
    async def session_update(self, **_):
        pass

    async def request_permission(self, options, **_):
        option = next(option for option in options if option.kind == "allow_once")
        outcome = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
        return schema.RequestPermissionResponse(outcome=outcome)


def open_chat(repo: Path, runtime: str) -> str:
    params = {"folder": str(repo), "runtime": runtime, "model": f"anthropic:{MODEL}"}
    return ask("chat.open", params)["name"]


def chat_turn(name: str, text: str) -> float:
    started = time.perf_counter()
    end = ask("chat.turn", {"name": name, "text": text})
    assert end["state"] == "succeeded" and end["result"] == "Done.", end
    return time.perf_counter() - started


async def compare(user: User, provider: Provider, runtime: str, turns: int) -> dict[str, tuple[float, float]]:
    """For each kind of turn, its median seconds on bare ACP and in a session."""
    repo, entry, home = user.repo(name="timed"), CATALOGUE[runtime], user.folder / "bare-home"
    name = open_chat(repo, runtime)
    setup = entry.setup(Wiring(provider.url, KEY, "anthropic", MODEL, None, home=home, cwd=repo))
    home.mkdir()
    write_home_files(home, setup.files)
    command = [*runtime_command(inspect_runtime(entry), local_backend(False), "anthropic")[0], *setup.arguments]
    env = user.env | dict(setup.env) | {"HOME": str(home)}
    times: dict[str, list[tuple[float, float]]] = {kind: [] for kind in MESSAGES}
    async with acp.spawn_agent_process(BareClient(), *command, env=env, cwd=repo) as (agent, _):
        await agent.initialize(acp.PROTOCOL_VERSION)
        session = (await agent.new_session(str(repo), **setup.session_meta)).session_id
        if setup.mode:
            await agent.set_session_mode(session_id=session, mode_id=setup.mode)
        for _ in range(WARM_UP + turns):
            for kind, text in MESSAGES.items():
                await asyncio.sleep(REST_SECONDS)  # an agent still works for a while after its turn
                started = time.perf_counter()
                await agent.prompt(session, [schema.TextContentBlock(type="text", text=text)])
                bare = time.perf_counter() - started
                await asyncio.sleep(REST_SECONDS)
                times[kind].append((bare, chat_turn(name, text)))
                provider.requests.clear()
    remove_chat(user, name)
    return {kind: tuple(map(statistics.median, zip(*pairs[WARM_UP:], strict=True))) for kind, pairs in times.items()}


def memory(user: User, provider: Provider, controller: psutil.Process, turns: int) -> tuple[int, int]:
    """The controller's resident bytes after a warm-up, and after `turns` more."""
    name, sizes = open_chat(user.repo(name="long"), "builtin"), []
    for count in (MEMORY_WARM_UP, turns):
        for _ in range(count):
            chat_turn(name, "Say a word")
            provider.requests.clear()
        sizes.append(controller.memory_info().rss)
    remove_chat(user, name)
    return sizes[0], sizes[1]


def remove_chat(user: User, name: str) -> None:
    ask("chat.stop", {"name": name})
    user.terret("resource", "delete", "HarnessSession", name)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runtime", choices=("claude", "builtin"), default="claude")
    parser.add_argument("--turns", type=int, default=30)
    parser.add_argument("--memory-turns", type=int, default=200)
    parser.add_argument("--terret-home", type=Path, default=Path(".tools/benchmark-home"))
    parser.add_argument("--offline", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        user = User(Path(folder))
        user.env["TERRET_HOME"] = os.environ["TERRET_HOME"] = str(arguments.terret_home.resolve())
        if not arguments.offline:
            if arguments.runtime != "builtin":
                user.terret("runtime", "add", arguments.runtime, "--yes", env=installer_env())
            return run_again_offline()
        with Provider(user.script(*RULES)) as provider, RunningController(user, provider.env("anthropic")) as running:
            before, after = memory(user, provider, psutil.Process(running.process.pid), arguments.memory_turns)
            medians = asyncio.run(compare(user, provider, arguments.runtime, arguments.turns))

    print(f"{CATALOGUE[arguments.runtime].title:<26}{'bare ACP':>10}{'session':>10}{'ratio':>8}")
    for kind, (bare, session) in medians.items():
        print(f"{kind:<26}{bare * 1000:>7.0f} ms{session * 1000:>7.0f} ms{session / bare:>8.2f}")
    print(f"Target: at most {MAX_RATIO}. Medians of {arguments.turns} turns.")
    print(f"Controller: {before / MIB:.1f} MiB, and {after / MIB:.1f} MiB after {arguments.memory_turns} more turns.")
    print(f"Target: at most {MAX_GROWTH} times as much.")
    return int(after / before > MAX_GROWTH or any(session / bare > MAX_RATIO for bare, session in medians.values()))


if __name__ == "__main__":
    sys.exit(main())
