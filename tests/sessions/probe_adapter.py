"""A session adapter that sends its whole history to the model, and misbehaves when it is asked to."""

import json
import os
import select
import sys
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

HISTORY = Path(os.environ["HOME"], "history.json")
TOOLS = [{"type": "function", "function": {"name": "noop", "parameters": {}}}]


def ask_model(messages, answers):
    body = json.dumps({"model": os.environ["MODEL_NAME"], "messages": messages, "tools": TOOLS}).encode()
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "content-type": "application/json"}
    request = urllib.request.Request(os.environ["MODEL_BASE_URL"] + "/chat/completions", body, headers)
    with urllib.request.urlopen(request) as reply:
        answers.append(json.load(reply)["choices"][0]["message"])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, {})

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"][-1]
        word = message["content"].splitlines()[-1]
        print(word, flush=True)
        if word.startswith("crash"):
            os._exit(3)
        if word.startswith("refuse"):
            return self.reply(400, {"error": {"message": f"No: {word}", "type": "harness_session_error"}})
        if word.startswith("touch "):
            Path(word.removeprefix("touch ")).write_text(f"in {os.getcwd()}\n")
        history = json.loads(HISTORY.read_text()) if HISTORY.exists() and "FORGETS" not in os.environ else []
        answers = []
        (call := threading.Thread(target=ask_model, args=([*history, message], answers), daemon=True)).start()
        while call.is_alive():
            if select.select([self.connection], [], [], 0.01)[0]:
                return None
        HISTORY.write_text(json.dumps([*history, message, *answers]))
        return self.reply(200, {"choices": [{"message": answers[0]}]})

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if "BROKEN" in os.environ:
    sys.exit(f"Cannot start with {HISTORY.read_text()}")
HTTPServer(("127.0.0.1", int(os.environ["SYMPOZIUM_SESSION_PORT"])), Handler).serve_forever()
