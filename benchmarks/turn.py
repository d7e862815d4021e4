"""One scripted turn under `terret run`, against the same turn driven by a bare script on the `acp` package.

    python benchmarks/turn.py [--rounds N] [--terret-home DIR]

Each figure is a whole process, from spawn to exit, and the variants alternate. All call the same stand-in provider.
Claude Code is installed into the Terret home unless it is there. Exits 1 if the target is missed.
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

from terret.runtimes.catalogue import CATALOGUE
from terret.runtimes.entry import Wiring
from tests.support.claude import installer_env
from tests.support.provider import KEY, Provider
from tests.support.user import User

MAX_RATIO = 1.3
MODEL = "claude-sonnet-4-5"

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
    meta, *command = sys.argv[1:]
    async with acp.spawn_agent_process(Client(), *command, env=dict(os.environ)) as (agent, _):
        await agent.initialize(acp.PROTOCOL_VERSION)
        session = (await agent.new_session(os.getcwd(), **json.loads(meta))).session_id
        await agent.set_session_mode(session_id=session, mode_id="default")
        await agent.prompt(session, [schema.TextContentBlock(type="text", text="Write the file")])

asyncio.run(main())
"""


class Bench:
    def __init__(self, folder: Path, terret_home: Path) -> None:
        self.user = User(folder)
        self.user.env["TERRET_HOME"] = str(terret_home)
        self.user.terret("runtime", "add", "claude", "--yes", env=installer_env())
        self.installed = terret_home / "runtimes/claude"
        self.repo = self.user.repo()
        self.script = self.user.steps({"write": {"path": "new.txt", "content": "Hello\n"}})

    def measure(self, variant: str) -> tuple[float, float]:
        """Seconds to the first main request, and to the exit."""
        with Provider(self.script, workspace=str(self.repo)) as provider:
            command, env = self._bare(provider) if variant == "bare" else self._terret(provider, variant)
            first, started = 0.0, time.perf_counter()
            quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            with subprocess.Popen(command, cwd=self.repo, env=self.user.env | env, **quiet) as process:
                while not first and process.poll() is None:
                    time.sleep(0.005)
                    if any(request.main for request in provider.requests):
                        first = time.perf_counter() - started
            total = time.perf_counter() - started
            assert process.returncode == 0 and sum(request.main for request in provider.requests) == 2, variant
        if variant == "bare":
            (self.repo / "new.txt").unlink()
        return first, total

    def _terret(self, provider: Provider, runtime: str) -> tuple[list[str], dict[str, str]]:
        options = ["--model", f"anthropic:{MODEL}", "--runtime", runtime]
        return [*self.user.launcher, "run", "Write the file", *options], provider.env("anthropic")

    def _bare(self, provider: Provider) -> tuple[list[str], dict[str, str]]:
        entry = CATALOGUE["claude"]
        setup = entry.setup(Wiring(provider.url, KEY, "anthropic", MODEL, None))
        node = json.loads((self.installed / "installation.json").read_text())["node"]
        agent = [node, str(self.installed / "node_modules" / entry.package.name / entry.package.script)]
        home = {"HOME": tempfile.mkdtemp(dir=self.user.folder)}
        return [sys.executable, "-c", BARE, json.dumps(setup.session_meta), *agent], dict(setup.env) | home


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--terret-home", type=Path, default=Path(".tools/benchmark-home"))
    parser.add_argument("--offline", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), arguments.terret_home.resolve())
        if not arguments.offline:
            # The bare agent has no sandbox, so the whole benchmark moves to a network with nothing but loopback.
            user = ["--unshare-user", "--uid", str(os.getuid() or 1000)]
            offline = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", *user, sys.executable, *sys.argv, "--offline"]
            return subprocess.run(offline).returncode
        variants = {
            "bare": "Claude Code, bare script",
            "claude": "Claude Code, terret run",
            "builtin": "built-in, terret run",
        }
        rounds = [{variant: bench.measure(variant) for variant in variants} for _ in range(arguments.rounds + 1)][1:]

    medians = {v: [statistics.median(one[v][part] for one in rounds) for part in (0, 1)] for v in variants}
    print(f"{'':<26}{'first request':>14}{'whole turn':>12}{'ratio':>8}")
    for variant, (first, total) in medians.items():
        print(f"{variants[variant]:<26}{first:>12.2f} s{total:>10.2f} s{total / medians['bare'][1]:>8.2f}")
    print(f"Target: at most {MAX_RATIO} for Claude Code. Medians of {arguments.rounds} rounds.")
    return int(medians["claude"][1] / medians["bare"][1] > MAX_RATIO)


if __name__ == "__main__":
    sys.exit(main())
