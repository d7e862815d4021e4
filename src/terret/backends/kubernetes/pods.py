"""The objects that hold one launch, as plain documents.

The container `files` receives the launch's folders, serves its door, and sends back what changed. No command of the
launch runs there. Once it is ready, `agent` starts: Terret's runner, or a third party's image with its own entry point.
Beside such an image, `tools` runs the launch's shells.
"""

import ipaddress
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from terret.backends.kubernetes.inside.wire import ALIVE_PORT, GATE, SCRATCH, VOLUMES
from terret.backends.kubernetes.layout import KEPT, View
from terret.backends.kubernetes.settings import IMAGE_PYTHON, IMAGE_USER
from terret.backends.sandbox import Launch

Document = dict[str, Any]

AGENT_LABELS = {"app.kubernetes.io/name": "terret", "app.kubernetes.io/component": "agent"}
GATEWAY_LABELS = {"app.kubernetes.io/name": "terret", "app.kubernetes.io/component": "gateway"}
LAUNCH_LABEL = "terret.dev/launch"
FILES, AGENT, TOOLS = "files", "agent", "tools"
CONFINED = {
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
}

_DISK = "10Gi"
_GRACE_SECONDS = 30
"""In which an evicted pod hands over its work."""
_TTL_SECONDS = 60
_REQUESTS = {"cpu": "50m", "memory": "128Mi"}
_OWN_LIMITS = {"cpu": "2", "memory": "2Gi"}
_CONTRACT_LIMITS = {"cpu": "1", "memory": "1Gi"}
_FILES_RESOURCES = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"cpu": "1", "memory": "512Mi"}}
_IMAGE_KEEPS = ("PATH", "SHELL", "USER")


@dataclass(frozen=True, kw_only=True)
class PodPlan:
    name: str
    launch: Launch
    views: Sequence[View]
    own_image: str
    address: tuple[str, int]
    """Of the link."""
    tickets: Mapping[str, str]
    """By container, the secret that lets it dial the link once."""
    labels: Mapping[str, str] = field(default_factory=dict)
    claim: str | None = None
    """The PersistentVolumeClaim that holds the kept folders. A pod with one waits if the link refuses it."""

    @property
    def all_labels(self) -> dict[str, str]:
        return {**self.labels, **AGENT_LABELS, LAUNCH_LABEL: self.name}


def pod_template(plan: PodPlan) -> Document:
    """It has no restart policy yet."""
    volumes: list[Document] = [{"name": SCRATCH, "emptyDir": {"sizeLimit": _DISK}}]
    volumes += [{"name": KEPT, "persistentVolumeClaim": {"claimName": plan.claim}}] if plan.claim else []
    containers = [_files(plan, volumes), _third_party(plan) if plan.launch.image else _runner(plan, AGENT)]
    containers += [_runner(plan, TOOLS)] if TOOLS in plan.tickets else []
    spec = {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "hostname": "sandbox",
        "terminationGracePeriodSeconds": _GRACE_SECONDS,
        "securityContext": {
            "runAsNonRoot": True,
            **dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), IMAGE_USER),
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [{"imagePullPolicy": "IfNotPresent", "securityContext": CONFINED} | c for c in containers],
        "volumes": volumes,
    }
    annotations = {"kubectl.kubernetes.io/default-container": AGENT}
    return {"metadata": {"labels": plan.all_labels, "annotations": annotations}, "spec": spec}


def job(plan: PodPlan, deadline: int) -> Document:
    template = pod_template(plan)
    template["spec"]["restartPolicy"] = "Never"
    # The pod's own deadline leaves its status to be read. The Job's also ends one that never started.
    template["spec"]["activeDeadlineSeconds"] = deadline
    spec = {
        "backoffLimit": 0,
        "activeDeadlineSeconds": deadline + _TTL_SECONDS,
        "ttlSecondsAfterFinished": _TTL_SECONDS,
        "template": template,
    }
    return _document("batch/v1", "Job", plan) | {"spec": spec}


def network_policy(plan: PodPlan) -> Document:
    """Nothing in, and nothing out but the link. Some network plugins match pods by address, and others by label."""
    host, port = plan.address
    peers = [{"ipBlock": {"cidr": str(ipaddress.ip_network(host))}}, {"podSelector": {"matchLabels": GATEWAY_LABELS}}]
    spec = {
        "podSelector": {"matchLabels": {LAUNCH_LABEL: plan.name}},
        "policyTypes": ["Ingress", "Egress"],
        "egress": [{"to": peers, "ports": [{"protocol": "TCP", "port": port}]}],
    }
    return _document("networking.k8s.io/v1", "NetworkPolicy", plan) | {"spec": spec}


def variables_secret(plan: PodPlan) -> Document | None:
    """A third party's entry point can get variables only from Kubernetes, which expands nothing in a Secret."""
    if plan.launch.image is None:
        return None
    return _document("v1", "Secret", plan) | {"immutable": True, "stringData": _variables(plan.launch)}


def _document(version: str, kind: str, plan: PodPlan) -> Document:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": plan.name, "labels": plan.all_labels}}


def _own_program(plan: PodPlan, container: str, module: str, *arguments: str) -> Document:
    program = f"terret.backends.kubernetes.inside.{module}"
    return {
        "name": container,
        "image": plan.own_image,
        "command": [str(IMAGE_PYTHON), "-I", "-m", program, *map(str, plan.address), *arguments],
        "env": [{"name": "TERRET_TICKET", "value": plan.tickets[container]}],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def _files(plan: PodPlan, volumes: Sequence[Document]) -> Document:
    # The kubelet starts containers in order, and waits for this hook. An init container would cost a second more.
    wait = ["/bin/sh", "-c", f"mkfifo {GATE} 2>/dev/null; read ready <{GATE}"]
    return _own_program(plan, FILES, "files", *["--wait"] * bool(plan.claim)) | {
        "lifecycle": {"postStart": {"exec": {"command": wait}}},
        "resources": _FILES_RESOURCES,
        "volumeMounts": [{"name": volume["name"], "mountPath": f"{VOLUMES}/{volume['name']}"} for volume in volumes],
    }


def _runner(plan: PodPlan, container: str) -> Document:
    return _own_program(plan, container, "runner") | {
        "resources": _resources(plan.launch, _OWN_LIMITS, {}),
        "volumeMounts": _mounts(plan),
    }


def _third_party(plan: PodPlan) -> Document:
    launch, image = plan.launch, plan.launch.image
    assert image is not None
    return {
        "name": AGENT,
        "image": image.reference,
        "args": [word.replace("$", "$$") for word in launch.argv],
        "workingDir": str(launch.cwd),
        "env": [
            {"name": name, "valueFrom": {"secretKeyRef": {"name": plan.name, "key": name}}}
            for name in _variables(launch)
        ],
        # The container `files` ends with the link, and this has the kubelet end the image too.
        "livenessProbe": {
            "tcpSocket": {"port": ALIVE_PORT},
            "periodSeconds": 2,
            "timeoutSeconds": 10,
            "terminationGracePeriodSeconds": 1,
        },
        "resources": _resources(launch, _CONTRACT_LIMITS, image.resources),
        "volumeMounts": _mounts(plan),
    }


def _variables(launch: Launch) -> dict[str, str]:
    return {name: value for name, value in launch.env.items() if name not in _IMAGE_KEEPS}


def _resources(launch: Launch, defaults: Mapping[str, str], asked: Mapping[str, Any]) -> Document:
    """Kubernetes refuses a request above its limit, so a default gives way to any figure that was asked for."""
    limits, requests = ({k: str(v) for k, v in asked.get(part, {}).items()} for part in ("limits", "requests"))
    if launch.limits.memory_mib:
        limits.setdefault("memory", f"{launch.limits.memory_mib}Mi")
    return {
        "requests": {name: value for name, value in _REQUESTS.items() if name not in limits} | requests,
        "limits": {name: requests.get(name, value) for name, value in defaults.items()} | limits,
    }


def _mounts(plan: PodPlan) -> list[Document]:
    return [
        {"name": view.volume, "subPath": view.name, "mountPath": str(view.target), "readOnly": view.read_only}
        for view in plan.views
    ]
