"""The throwaway repository, with a harness that has one skill, and runs on it."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from terret.base.git import git
from terret.runs.pipeline import perform_run
from terret.runs.request import RunRequest
from terret.runs.store import Run

SKILL = "conformance"
_TIMEOUT_SECONDS = 300
_POLL_SECONDS = 0.1
_FILES = {
    "README.md": "# A repository for Terret's conformance checks\n",
    f"harness/{SKILL}/SKILL.md": f"---\nname: {SKILL}\ndescription: How to take part in a conformance check.\n---\n"
    "Answer briefly, and change no file unless the task asks for it.\n",
    "harness/check.harness": f'language 0.3\nskill {SKILL} {{\n  source "{SKILL}"\n}}\n'
    f"workflow solo {{\n  session candidate\n}}\n"
    f"harness check {{\n  workflow solo\n  agent candidate {{\n    use skill {SKILL}\n  }}\n}}\n"
    'runtime local {\n  adapter "builtin"\n}\ndeployment main {\n  harness check\n  runtime local\n}\n',
}


@dataclass(frozen=True)
class Bench:
    runtime: str
    folder: Path

    @property
    def repository(self) -> Path:
        return self.folder / "repository"

    def create(self) -> None:
        for name, text in _FILES.items():
            (self.repository / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repository / name).write_text(text)
        alone = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
        author = ("-c", "user.name=Terret", "-c", "user.email=terret@example.invalid")
        for command in (("init", "--template="), ("add", "."), (*author, "commit", "-m", "Start")):
            git(self.repository, *command, env=alone)

    def model(self, *rules: dict[str, Any]) -> str:
        path = self.folder / "model.json"
        path.write_text(json.dumps({"rules": rules}))
        return f"script:{path}"

    def run(self, prompt: str, model: str, cancel_when: Callable[[], bool] = lambda: False, **options: Any) -> Run:
        request = RunRequest(
            prompt=prompt,
            folder=self.repository,
            runtime=self.runtime,
            model=model,
            harness=self.repository / "harness/check.harness",
            context=False,
            timeout=_TIMEOUT_SECONDS,
            **options,
        )
        cancel = threading.Event()

        def watch() -> None:
            while not cancel.wait(_POLL_SECONDS):
                if cancel_when():
                    cancel.set()

        threading.Thread(target=watch, daemon=True).start()
        try:
            return perform_run(request, lambda _event: None, cancel)
        finally:
            cancel.set()
