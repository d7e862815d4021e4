"""An ACP agent that calls its model once, then plays the JSON steps in its prompt and says what it was answered."""

import json
import os
import sys
import urllib.request


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(body):
    send(method="session/update", params={"sessionId": "s", "update": body})


def call_model():
    body = json.dumps({"model": "scripted", "messages": [{"role": "user", "content": "Hello"}]}).encode()
    headers = {"authorization": f"Bearer {os.environ['KEY']}", "content-type": "application/json"}
    urllib.request.urlopen(urllib.request.Request(f"{os.environ['URL']}/v1/chat/completions", body, headers)).read()


def play(steps):
    answers = []
    for step in steps:
        if "sessionUpdate" in step:
            update(step)
            continue
        if "raw" in step:
            send(**step["raw"])
            continue
        send(id="question", method=step.pop("method", "session/request_permission"), params={"sessionId": "s", **step})
        outcome = json.loads(input()).get("result", {}).get("outcome", {})
        answers.append(outcome.get("optionId") or outcome.get("outcome", "error"))
    if answers:
        update({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": " ".join(answers)}})


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if request["method"] == "session/prompt":
            if "URL" in os.environ:
                call_model()
            play(json.loads(request["params"]["prompt"][0]["text"].splitlines()[-1]))
        send(id=request["id"], result={"protocolVersion": 1, "sessionId": "s", "stopReason": "end_turn"})
