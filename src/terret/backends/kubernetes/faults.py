"""What a pod's status says: which image ran, how the command ended, and whether the cluster is to blame."""

import json
import re
from collections.abc import Iterator

from terret.backends.kubernetes.pods import AGENT, FILES, Document
from terret.base.errors import Category, RunError
from terret.base.terminal import strip_escapes

_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "RegistryUnavailable")
_NO_START = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError", "StartError")
_THROTTLED = re.compile(r"QPS exceeded|toomanyrequests|Too Many Requests")
"""Of a pull that the kubelet will try again with success, as when many trials start on a new node."""
_AGAIN = "Start the run again, or go on with `terret run --continue`."


def pod_fault(pod: Document) -> RunError | None:
    """What has ended the pod, or will keep it from ever running."""
    if not (status := pod.get("status")):
        return None
    if status.get("reason") == "DeadlineExceeded":
        return fault("timeout", "The pod passed its deadline.", "Raise --timeout.", _reason(status))
    disruption = _condition(pod, "DisruptionTarget", "True")
    if disruption or status.get("reason") == "Evicted":
        return fault("integration", "The pod was evicted.", _AGAIN, _reason(status) or _reason(disruption or {}))
    if "deletionTimestamp" in pod["metadata"]:
        return fault("integration", "The pod was deleted while it ran.", _AGAIN, f"Pod {pod['metadata']['name']}")
    if found := next(_container_faults(pod), None):
        return found
    if status.get("phase") == "Failed" and status.get("reason"):
        return fault("startup", "The node refused the pod.", "Check the node: `kubectl get events`.", _reason(status))
    return None


def _container_faults(pod: Document) -> Iterator[RunError]:
    specs = {container["name"]: container for container in pod["spec"]["containers"]}
    for container in pod.get("status", {}).get("containerStatuses", []):
        name, ended = container["name"], _ending(container)
        state, image = ended or container.get("state", {}).get("waiting", {}), specs[name]["image"]
        reason, detail = state.get("reason"), f"Container {name}: {_reason(state)}"
        if reason in _NO_IMAGE and not _THROTTLED.search(detail):
            advice = "Check its name and digest, and that the namespace's default service account may pull it."
            yield fault("startup", f"The image {image} cannot be pulled.", advice, detail)
        elif reason in _NO_START:
            advice = "Check that it has an entry point, and runs as user 1000 on a read-only root."
            yield fault("startup", f"The image {image} could not start.", advice, detail)
        elif reason == "OOMKilled" and state.get("exitCode"):
            limit = specs[name]["resources"]["limits"]["memory"]
            advice = "Raise `resources.limits.memory` of its AgentRuntime, or the gateway's setting sandbox.memory."
            yield fault("budget", f"The pod used more than {limit} of memory.", advice, detail)
        elif ended and name == FILES:
            advice = "Check that pods can reach the gateway's pod, and that both have the same image."
            yield fault("integration", "The pod lost its link to the gateway.", advice, detail)


def waiting_fault(pod: Document) -> RunError | None:
    """Why no node has taken the pod. That may pass, as when a node is being added."""
    if not (condition := _condition(pod, "PodScheduled", "False")):
        return None
    advice = "Add a node, run less at once, or lower the runtime's `resources`."
    return fault("startup", "No node of the cluster can take the pod.", advice, _reason(condition))


def no_pod(events: list[Document]) -> RunError | None:
    """Why a workload has no pod, if its events say so."""
    if not (detail := "\n".join(_reason(event) for event in events if event.get("type") == "Warning")):
        return None
    return fault("startup", "The cluster made no pod for the run.", "Check the namespace's quotas and rules.", detail)


def never_started(events: list[Document]) -> RunError | None:
    """For a pod that is given up: whether its events say that it still waited for an image, a volume or an address."""
    agents = [event for event in events if event["involvedObject"].get("fieldPath") == f"spec.containers{{{AGENT}}}"]
    waits = [event for event in events if event.get("type") == "Warning" or event.get("reason") == "Pulling"]
    if not waits or any(event.get("reason") == "Started" for event in agents):
        return None
    advice = "Check the node with `kubectl get events`. If the image is large, pull it there first."
    return fault("startup", "The pod did not start in time.", advice, "\n".join(map(_reason, waits)))


def lost_link(pod: Document) -> RunError:
    ended = ending(pod)
    detail = f"Container {AGENT}: {_reason(ended)}" if ended else json.dumps(pod.get("status", {}).get("conditions"))
    return fault("integration", "The link to the pod broke.", _AGAIN, detail)


def ending(pod: Document) -> Document:
    """How the agent's container ended. It is empty until then."""
    return _ending(_agent(pod))


def image_digest(pod: Document) -> str | None:
    """That of the image which the node started, whatever was asked for."""
    found = re.search(r"sha256:[0-9a-f]{64}$", _agent(pod).get("imageID", ""))
    return found[0] if found else None


def fault(category: Category, message: str, next: str, detail: str) -> RunError:
    return RunError(category, message, next, strip_escapes(detail).strip()[:3000] or None)


def _agent(pod: Document) -> Document:
    return next((each for each in pod.get("status", {}).get("containerStatuses", []) if each["name"] == AGENT), {})


def _ending(container: Document) -> Document:
    return container.get("state", {}).get("terminated") or container.get("lastState", {}).get("terminated") or {}


def _condition(pod: Document, kind: str, status: str) -> Document | None:
    conditions = pod.get("status", {}).get("conditions", [])
    return next((each for each in conditions if (each["type"], each["status"]) == (kind, status)), None)


def _reason(state: Document) -> str:
    code = f" (exit code {state['exitCode']})" if "exitCode" in state else ""
    return ": ".join(filter(None, [state.get("reason", "") + code, state.get("message")]))
