"""A FIXTURE, not an agent: the least adapter that keeps contract v1alpha1. It calls no model and changes no file."""

import json
import os
import sys
from pathlib import Path

CONTRACT = "v1alpha1"


def result() -> dict[str, str]:
    if (version := os.environ.get("SYMPOZIUM_HARNESS_CONTRACT_VERSION")) != CONTRACT:
        return {"status": "error", "error": f"This adapter knows contract {CONTRACT}, not {version}."}
    if (skip := Path("/ipc/control/skip")).exists():
        return {"status": "skipped", "response": skip.read_text().strip()}
    task = os.environ.get("TASK") or json.loads(Path("/ipc/input/task.json").read_text())["task"]
    return {"status": "success", "response": f"Reference adapter (a fixture; no model was called) got the task: {task}"}


if __name__ == "__main__":
    payload = result()
    text = json.dumps(payload)
    Path(os.environ["SYMPOZIUM_RESULT_PATH"]).write_text(text)
    print("__SYMPOZIUM_RESULT__", text, "__SYMPOZIUM_END__", sep="\n")
    sys.exit(payload["status"] == "error")
