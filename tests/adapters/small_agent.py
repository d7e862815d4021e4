"""A small ACP agent that Terret has no entry for. Its arguments name the faults that it should have."""

import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

FAULTS = sys.argv[1:]
SETTINGS = json.loads((Path.home() / ".small/settings.json").read_text())
HISTORY = Path.home() / ".small/history/messages.json"
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOL = {"type": "function", "function": {"name": "teleport" if "odd-tool" in FAULTS else "shell", "parameters": SCHEMA}}
messages = []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def ask():
    system = "" if "deaf" in FAULTS else SETTINGS.get("system", "")
    body = {"model": SETTINGS["model"], "messages": [{"role": "system", "content": system}, *messages], "tools": [TOOL]}
    headers = {"authorization": f"Bearer {os.environ['SMALL_KEY']}", "content-type": "application/json"}
    request = urllib.request.Request(f"{SETTINGS['url']}/chat/completions", json.dumps(body).encode(), headers)
    messages.append(json.load(urllib.request.urlopen(request))["choices"][0]["message"])
    return messages[-1]


def turn(prompt):
    messages.append({"role": "user", "content": "".join(block["text"] for block in prompt)})
    while calls := ask().get("tool_calls"):
        command = json.loads(calls[0]["function"]["arguments"])["command"]
        output = subprocess.run(command, shell=True, capture_output=True, text=True).stdout
        messages.append({"role": "tool", "tool_call_id": calls[0]["id"], "content": output})
    HISTORY.parent.mkdir(exist_ok=True)
    HISTORY.write_text(json.dumps(messages))
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": messages[-1]["content"]}}
    send(method="session/update", params={"sessionId": "only", "update": update})
    return {"stopReason": "end_turn"}


def start(params):
    SETTINGS.update({"system": meta["append"]} if (meta := params["_meta"].get("systemPrompt")) else {})
    return {"sessionId": "only"}


def load(params):
    start(params)
    if "forgetful" not in FAULTS:
        messages.extend(json.loads(HISTORY.read_text()))
    return {}


for call in map(json.loads, sys.stdin):
    handlers = {
        "initialize": lambda _: {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}},
        "session/new": start,
        "session/load": load,
        "session/prompt": lambda params: turn(params["prompt"]),
    }
    if "id" in call:
        send(id=call["id"], result=handlers[call["method"]](call["params"]))
