"""A FIXTURE, not an agent: the least adapter that keeps contract v1alpha2. It calls no model and changes no file."""

import json
import os
import re
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

CONTRACT = "v1alpha2"


def answer(session_id: str, message: str) -> str:
    """Its history lies in /tmp, which lasts from one process to the next."""
    file = Path("/tmp", f"history-{session_id}.json")
    history = [*(json.loads(file.read_text()) if file.exists() else []), message.strip().splitlines()[-1]]
    file.with_suffix(".new").write_text(json.dumps(history))
    file.with_suffix(".new").replace(file)
    return f"Reference session adapter (a fixture; no model was called). Turn {len(history)}. First: {history[0]}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.reply(200 if self.path == "/healthz" else 404, "{}")

    def do_POST(self) -> None:
        if self.path != "/v1/chat/completions":
            return self.reply(404, "{}")
        try:
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            session_id = str(request.get("session_id"))
            message = [one["content"] for one in request["messages"] if one["role"] == "user"][-1]
            text = answer(session_id if re.fullmatch(r"[\w.-]{1,80}", session_id, re.ASCII) else "default", message)
        except (AttributeError, LookupError, TypeError, ValueError):
            error = {"message": "The request needs a user message.", "type": "harness_session_error"}
            return self.reply(400, json.dumps({"error": error}))
        if not request.get("stream"):
            choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
            return self.reply(200, json.dumps({"object": "chat.completion", "choices": [choice]}))
        choices = ({"index": 0, "delta": {"content": word}} for word in re.findall(r"\S+\s*", text))
        events = [*(json.dumps({"object": "chat.completion.chunk", "choices": [one]}) for one in choices), "[DONE]"]
        return self.reply(200, "".join(f"data: {event}\n\n" for event in events), "text/event-stream")

    def reply(self, status: int, body: str, content_type: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


if __name__ == "__main__":
    if (version := os.environ.get("SYMPOZIUM_HARNESS_CONTRACT_VERSION")) != CONTRACT:
        sys.exit(f"This adapter knows contract {CONTRACT}, not {version}.")
    HTTPServer(("", int(os.environ["SYMPOZIUM_SESSION_PORT"])), Handler).serve_forever()
