"""One scripted turn of each agent under `terret run`, against the same turn driven by a bare script on `acp`.

    python benchmarks/turn.py [--runtime NAME]... [--rounds N] [--terret-home DIR]

Each figure is a whole process, from spawn to exit, and the variants alternate. All call the same stand-in provider.
The bare agent has the same settings and a fresh home too, but no sandbox, gateway, instructions or MCP server.
The runtimes are installed into the Terret home unless they are there. Exits 1 if the target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from offline import run_again_offline

from terret.backends.local import local_backend
from terret.runs.conversation import write_home_files
from terret.runtimes.catalogue import BUILTIN, CATALOGUE
from terret.runtimes.command import runtime_command, seen_files
from terret.runtimes.entry import Wiring
from terret.runtimes.installation import inspect_runtime
from tests.support.provider import KEY, Provider
from tests.support.runtimes import installer_env
from tests.support.user import User

TARGETS = {"claude": 1.3}
MODELS = {"anthropic": "claude-sonnet-4-5", "openai": "gpt-5.5", "openai-chat": "gpt-4.1", "google": "gemini-2.5-pro"}

BARE = """
import asyncio, json, os, sys
import acp
from acp import schema

class Client:
    async def session_update(self, **_): pass
    async def request_permission(self, options, **_):
        option = next(option for option in options if option.kind == "allow_once")
        outcome = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
        return schema.RequestPermissionResponse(outcome=outcome)

async def main():
    meta, mode, *command = sys.argv[1:]
    pipes = {"env": dict(os.environ), "transport_kwargs": {"stderr": None}}
    async with acp.spawn_agent_process(Client(), *command, **pipes) as (agent, _):
        await agent.initialize(acp.PROTOCOL_VERSION)
        session = (await agent.new_session(os.getcwd(), mcp_servers=[], **json.loads(meta))).session_id
        if mode:
            await agent.set_session_mode(session_id=session, mode_id=mode)
        await agent.prompt(session, [schema.TextContentBlock(type="text", text="Write the file")])

asyncio.run(main())
"""

Command = tuple[list[str], dict[str, str]]


class Bench:
    def __init__(self, user: User) -> None:
        self.user = user
        self.repo = user.repo()
        self.script = user.steps({"write": {"path": "new.txt", "content": "Hello\n"}})

    def measure(self, name: str, bare: bool) -> tuple[float, float]:
        """Seconds to the first main request, and to the exit."""
        with Provider(self.script, workspace=str(self.repo)) as provider, tempfile.TemporaryFile() as log:
            command, env = self._bare(name, provider) if bare else self._terret(name, provider)
            first, started = 0.0, time.perf_counter()
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            with subprocess.Popen(command, cwd=self.repo, env=self.user.env | env, **streams) as process:
                while not first and process.poll() is None:
                    time.sleep(0.005)
                    if any(request.main for request in provider.requests):
                        first = time.perf_counter() - started
            total = time.perf_counter() - started
            if process.returncode or sum(request.main for request in provider.requests) < 2:
                log.seek(0)
                sys.exit(f"The turn of {name} failed:\n{log.read()[-4000:].decode(errors='replace')}")
        if bare:
            (self.repo / "new.txt").unlink()
        return first, total

    def _terret(self, name: str, provider: Provider) -> Command:
        api = CATALOGUE[name].apis[0]
        options = ["--model", f"{api}:{MODELS[api]}", "--runtime", name]
        return [*self.user.launcher, "run", "Write the file", *options], provider.env(api)

    def _bare(self, name: str, provider: Provider) -> Command:
        runtime, backend, api = inspect_runtime(CATALOGUE[name]), local_backend(False), CATALOGUE[name].apis[0]
        agent, _ = runtime_command(runtime, backend, api)
        home = Path(tempfile.mkdtemp(dir=self.user.folder))
        places = {"home": home, "cwd": self.repo, "installed": seen_files(runtime, backend), "node": runtime.node}
        setup = runtime.entry.setup(Wiring(provider.url, KEY, api, MODELS[api], None, command=tuple(agent), **places))
        write_home_files(home, setup.files)
        driver = [sys.executable, "-c", BARE, json.dumps(setup.session_meta), setup.mode or ""]
        env = {"HOME": str(home), "TMPDIR": tempfile.mkdtemp(dir=self.user.folder), "npm_config_offline": "true"}
        return [*driver, *agent, *setup.arguments], env | dict(setup.env)


def report(bench: Bench, name: str, rounds: int) -> bool:
    """Prints a runtime's row, and returns whether it misses its target. The first round only warms the caches."""
    times = [[*bench.measure(name, bare=True), *bench.measure(name, bare=False)] for _ in range(rounds + 1)][1:]
    medians = [statistics.median(column) for column in zip(*times, strict=True)]
    bare, run = medians[1], medians[3]
    seconds = "".join(f"{figure:>10.2f} s" for figure in (*medians, run - bare))
    target = f"  at most {TARGETS[name]}" if name in TARGETS else ""
    print(f"{CATALOGUE[name].title[:23]:<24}{seconds}{run / bare:>8.2f}{target}", flush=True)
    return name in TARGETS and run / bare > TARGETS[name]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runtime", action="append", choices=list(CATALOGUE), help="all, unless given")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--terret-home", type=Path, default=Path(".tools/benchmark-home"))
    parser.add_argument("--offline", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    names = arguments.runtime or list(CATALOGUE)
    with tempfile.TemporaryDirectory() as folder:
        user = User(Path(folder))
        user.env["TERRET_HOME"] = os.environ["TERRET_HOME"] = str(arguments.terret_home.resolve())
        if not arguments.offline:
            for name in names:
                if name != BUILTIN and inspect_runtime(CATALOGUE[name]).state != "ready":
                    user.terret("runtime", "add", name, "--yes", env=installer_env())
            return run_again_offline()
        bench = Bench(user)
        print(f"{f'Medians of {arguments.rounds} rounds':<24}{'bare script':>24}{'terret run':>24}")
        print(f"{'':<24}{''.join(f'{title:>12}' for title in ('1st request', 'turn') * 2)}{'overhead':>12}{'ratio':>8}")
        return int(sum(report(bench, name, arguments.rounds) for name in names) > 0)


if __name__ == "__main__":
    sys.exit(main())
