"""Finding the cluster that kubectl would use.

lightkube alone prefers a service account to KUBECONFIG, and reads neither a list of files nor `exec` of version v1.
"""

import json
import os
from pathlib import Path
from typing import Any

from lightkube import KubeConfig

from terret.base.text import decode_text
from terret.base.yaml_text import parse_yaml

_SECTIONS = {"clusters": "cluster", "contexts": "context", "users": "user"}
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_EXEC = "client.authentication.k8s.io"


def read_kubeconfig() -> KubeConfig:
    """The first file that names a thing decides. With no KUBECONFIG and no file, it is the pod's service account."""
    named = [Path(os.path.expanduser(name)) for name in os.environ.get("KUBECONFIG", "").split(os.pathsep) if name]
    files = [file for file in named or [Path.home() / ".kube/config"] if file.exists()]
    if not files and not named and "KUBERNETES_SERVICE_HOST" in os.environ:
        return KubeConfig.from_service_account()
    if not files:
        raise FileNotFoundError(f"there is no file {' or '.join(map(str, named)) or '~/.kube/config'}")
    merged: dict[str, Any] = {section: [] for section in _SECTIONS}
    for file in reversed(files):
        document = parse_yaml(decode_text(file.read_bytes(), str(file)), str(file)) or {}  # it may be a pipe
        merged["current-context"] = document.get("current-context") or merged.get("current-context")
        for section, key in _SECTIONS.items():
            merged[section] += [each | {key: _settled(each[key], file)} for each in document.get(section) or []]
    return KubeConfig.from_dict(merged)


def _settled(entry: dict[str, Any], file: Path) -> dict[str, Any]:
    folder = file.absolute().parent
    entry = entry | {key: str(folder / entry[key]) for key in _PATHS if entry.get(key)}
    if program := entry.get("exec"):
        asked = {"apiVersion": program["apiVersion"], "kind": "ExecCredential", "spec": {"interactive": False}}
        env = [*(program.get("env") or []), {"name": "KUBERNETES_EXEC_INFO", "value": json.dumps(asked)}]
        command = str(folder / program["command"]) if "/" in program["command"] else program["command"]
        # Every version answers with its token in the same place.
        entry["exec"] = program | {"apiVersion": f"{_EXEC}/v1beta1", "command": command, "env": env}
    return entry
