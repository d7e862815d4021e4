"""All the objects of one installation, in the order in which they are applied."""

import re

import yaml

from terret.backends.kubernetes.pods import AGENT_LABELS, CONFINED, GATEWAY_LABELS
from terret.backends.kubernetes.settings import IMAGE_USER
from terret.base.errors import TerretError
from terret.control.schema import KINDS, schema_of
from terret.controller.cluster.crds import definition
from terret.controller.cluster.documents import Document
from terret.controller.cluster.names import API_PORT, CONTROLLER, CONTROLLER_TOKEN_SECRET, GATEWAY
from terret.controller.cluster.rights import RULES
from terret.runs.cluster.remote import PORT, TOKEN_SECRET

_LABELS = {GATEWAY: GATEWAY_LABELS, CONTROLLER: GATEWAY_LABELS | {"app.kubernetes.io/component": "controller"}}
_PART_OF = {"app.kubernetes.io/part-of": "terret"}
_RBAC = "rbac.authorization.k8s.io"
_DATA = "/var/lib/terret"


def installation(image: str, namespace: str | None) -> list[Document]:
    """Without a namespace, they go into kubectl's own."""
    if not re.fullmatch(schema_of("AgentRuntime")["properties"]["spec"]["properties"]["image"]["pattern"], image):
        advice = "Write it as NAME@sha256:DIGEST. `terret cluster image` builds one, and prints that."
        raise TerretError("unpinned-image", f"{image!r} is not pinned by digest.", advice)
    if namespace is not None and not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", namespace):
        raise TerretError("usage", f"{namespace!r} cannot name a namespace.", "Use lower-case letters, digits and -.")
    objects = [*_accounts(), *_storage(), *_network(), _gateway(image), _controller(image)]
    for document in objects if namespace else ():
        document["metadata"]["namespace"] = namespace
    return [*map(definition, KINDS), *objects]


def as_text(documents: list[Document]) -> str:
    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: object) -> bool:
            return True

    return yaml.dump_all(documents, Dumper=Dumper, sort_keys=False, width=120).rstrip("\n")


def _object(version: str, kind: str, name: str, **fields: object) -> Document:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "labels": _PART_OF}, **fields}


def _accounts() -> list[Document]:
    found = [_object(f"{_RBAC}/v1", "Role", name, rules=rules) for name, rules in RULES.items()]
    for name in (GATEWAY, CONTROLLER):
        role, account = {"apiGroup": _RBAC, "kind": "Role", "name": name}, {"kind": "ServiceAccount", "name": name}
        found.append(_object("v1", "ServiceAccount", name))
        found.append(_object(f"{_RBAC}/v1", "RoleBinding", name, roleRef=role, subjects=[account]))
    return found


def _storage() -> list[Document]:
    """The gateway fills the Secrets."""
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}}
    secrets = [_object("v1", "Secret", name) for name in (TOKEN_SECRET, CONTROLLER_TOKEN_SECRET)]
    return [*secrets, _object("v1", "PersistentVolumeClaim", GATEWAY, spec=claim)]


def _network() -> list[Document]:
    """No label selects the API server, so the API's port is open to all but agents, whose own policies forbid it."""
    service = {"selector": GATEWAY_LABELS, "ports": [{"name": PORT, "port": API_PORT, "targetPort": PORT}]}
    ways_in = [{"ports": [{"port": API_PORT}]}, {"from": [{"podSelector": {"matchLabels": AGENT_LABELS}}]}]
    return [
        _object("v1", "Service", GATEWAY, spec=service),
        _policy(GATEWAY, GATEWAY_LABELS, ["Ingress"], ingress=ways_in),
        _policy(CONTROLLER, _LABELS[CONTROLLER], ["Ingress"]),
        _policy("terret-agents", AGENT_LABELS, ["Ingress", "Egress"]),
    ]


def _policy(name: str, labels: dict[str, str], directions: list[str], **allowed: object) -> Document:
    spec = {"podSelector": {"matchLabels": labels}, "policyTypes": directions, **allowed}
    return _object("networking.k8s.io/v1", "NetworkPolicy", name, spec=spec)


def _gateway(image: str) -> Document:
    own = {"TERRET_IMAGE": image, "TERRET_HOME": f"{_DATA}/home"}
    resources = {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"memory": "4Gi"}}
    deployment = _deployment(GATEWAY, image, ["cluster", "gateway"], own, resources)
    pod = deployment["spec"]["template"]["spec"]
    pod["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": GATEWAY}})
    pod["terminationGracePeriodSeconds"] = 90  # for its runs to wind up and keep their work
    container = pod["containers"][0]
    container["volumeMounts"].append({"name": "data", "mountPath": _DATA})
    container["env"].append({"name": "TERRET_POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}})
    return deployment


def _controller(image: str) -> Document:
    resources = {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"memory": "512Mi"}}
    return _deployment(CONTROLLER, image, ["controller"], {}, resources)


def _deployment(name: str, image: str, arguments: list[str], own: dict[str, str], resources: Document) -> Document:
    health = {"httpGet": {"path": "/healthz", "port": PORT}, "timeoutSeconds": 10}
    variables = {"TERRET_BACKEND": "kubernetes", "HOME": "/tmp"} | own
    container = {
        "name": name.removeprefix("terret-"),
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["python", "-P", "-m", "terret", *arguments],  # a forked worker would run a script again
        "env": [{"name": variable, "value": value} for variable, value in variables.items()],
        "ports": [{"name": PORT, "containerPort": API_PORT}],
        "readinessProbe": health | {"periodSeconds": 2, "failureThreshold": 6},
        "resources": resources,
        "securityContext": CONFINED,
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
    }
    pod = {
        "serviceAccountName": name,
        "enableServiceLinks": False,
        "shareProcessNamespace": True,  # so that the pod's first process reaps orphans
        "securityContext": {
            "runAsNonRoot": True,
            **dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), IMAGE_USER),
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container],
        "volumes": [{"name": "tmp", "emptyDir": {}}],
    }
    spec = {
        "replicas": 1,
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": _LABELS[name]},
        "template": {"metadata": {"labels": _LABELS[name] | _PART_OF}, "spec": pod},
    }
    return _object("apps/v1", "Deployment", name, spec=spec)
