"""Has an agent fix the example project's failing test, with the commands that a user would type."""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECK = "python3 -m unittest"


def show(project: Path, env: dict[str, str], *command: str) -> int:
    print(f"\n$ {shlex.join(command)}", flush=True)
    return subprocess.run(command, cwd=project, env=env).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a real model, as PROVIDER:NAME, with its key in the environment")
    model = parser.parse_args().model
    if model:
        print(f"This demo calls {model}, at your cost.")
    else:
        print("This demo uses a scripted model: it needs no key and costs nothing. The agent, the sandbox, the gateway")
        print("and the tests are real. For a real model: make demo MODEL=PROVIDER:NAME")

    with tempfile.TemporaryDirectory(prefix="terret-demo-") as folder:
        project = Path(shutil.copytree(HERE / "project", Path(folder, "bills")))
        subprocess.run(["git", "init", "-q"], cwd=project, check=True)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = os.environ | {"TERRET_HOME": f"{folder}/home", "PATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
        options = ["--model", model or f"script:{HERE / 'model.yaml'}", "--verify", CHECK]
        if sys.platform != "linux":
            print("There is no sandbox on this system, so the demo passes --no-sandbox.")
            options.append("--no-sandbox")
        if code := show(project, env, "terret", "run", "Fix the failing test", *options):
            return code
        runs = subprocess.check_output(["terret", "runs", "list", "--json"], cwd=project, env=env)
        run_id = json.loads(runs)[0]["id"]
        return (
            show(project, env, "terret", "runs", "diff", run_id)
            or show(project, env, "terret", "runs", "apply", run_id)
            or show(project, env, *CHECK.split())
        )


if __name__ == "__main__":
    sys.exit(main())
