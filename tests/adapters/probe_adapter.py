"""A one-shot adapter that does what its task says, or else asks the model and reports what it was given."""

import json
import os
import sys
import time
import urllib.request
from pathlib import Path


def finish(code=0, **payload):
    Path(os.environ["SYMPOZIUM_RESULT_PATH"]).write_text(json.dumps(payload))
    print("__SYMPOZIUM_RESULT__", json.dumps(payload), "__SYMPOZIUM_END__", sep="\n")
    sys.exit(code)


def ask(system=None):
    system = system or "".join(path.read_text() for path in Path("/skills").glob("*/SKILL.md"))
    messages = [{"role": "system", "content": system}, {"role": "user", "content": task}]
    tools = [{"type": "function", "function": {"name": "look", "parameters": {}}}]
    body = json.dumps({"model": os.environ["MODEL_NAME"], "messages": messages, "tools": tools}).encode()
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "content-type": "application/json"}
    request = urllib.request.Request(f"{os.environ['MODEL_BASE_URL']}/chat/completions", body, headers)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]


def call_tool():
    server = json.loads(Path(os.environ["MCP_CONFIG_PATH"]).read_text())["mcpServers"]["team_notes"]
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "web_fetch", "arguments": {}}}
    kinds = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    request = urllib.request.Request(server["url"], json.dumps(call).encode(), server["headers"] | kinds)
    return urllib.request.urlopen(request).read().decode()


def report():
    places = (".", "/tmp", "/home/agent", "/ipc", "/ipc/input", "/ipc/control", "/ipc/output", "/skills")
    facts = {
        "answer": ask(),
        "env": dict(os.environ),
        "cwd": os.getcwd(),
        "args": sys.argv[1:],
        "ipc": sorted(os.listdir("/ipc")),
        "writable": [place for place in places if os.access(place, os.W_OK)],
        "task": json.loads(Path("/ipc/input/task.json").read_text()),
        "dependency": os.path.exists("node_modules/left/index.js"),
    }
    finish(status="success", response=json.dumps(facts), metrics={"inputTokens": 7, "outputTokens": -1})


task = os.environ.get("TASK") or json.loads(Path("/ipc/input/task.json").read_text())["task"]
if os.access(".", os.W_OK):
    Path("touched.txt").write_text("touched\n")
if task == "skip":
    finish(status="skipped", response="Nothing is new.")
elif task == "error":
    finish(1, status="error", error="It broke.")
elif task == "disagree":
    finish(3, status="success", response="Fine.")
elif task == "crash":
    raise RuntimeError("out of ideas")
elif task == "hang":
    time.sleep(600)
elif task == "bypass":
    finish(status="success", response="Fine.", metrics={"inputTokens": 900})
elif task.startswith("long"):
    finish(status="success", response=f"{len(task)} {call_tool()} {ask()}")
elif task == "deaf":
    finish(status="success", response=ask("Nothing."))
report()
