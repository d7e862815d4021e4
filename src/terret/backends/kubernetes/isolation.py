"""Whether a namespace's other NetworkPolicies open what a pod's own closes. Kubernetes adds them all up."""

from collections.abc import Iterable, Mapping

from terret.backends.kubernetes.objects import Objects
from terret.backends.kubernetes.pods import LAUNCH_LABEL, Document, PodPlan, network_policy
from terret.base.errors import RunError


def doubt_about_policies(objects: Objects, plan: PodPlan, pod: Document) -> str:
    """A warning, unless the link is all that any policy allows the pod."""
    try:
        policies = objects.matching("networking.k8s.io/v1", "NetworkPolicy", f"!{LAUNCH_LABEL}")
    except RunError as error:
        return f"The network is not known to be isolated. {error.message}"
    labels, link = {**plan.all_labels, **pod.get("metadata", {}).get("labels", {})}, network_policy(plan)["spec"]
    if not (names := ", ".join(_opening(policies, labels, link["egress"]))):
        return ""
    return f"The network was not isolated: NetworkPolicy {names} also applies to the pod. Have it leave agents out."


def _opening(policies: Iterable[Document], labels: Mapping[str, str], link: list[Document]) -> Iterable[str]:
    for policy in policies:
        spec = policy["spec"]
        rules = [rule for direction in spec["policyTypes"] for rule in spec.get(direction.lower()) or []]
        if any(rule not in link for rule in rules) and _selects(spec.get("podSelector") or {}, labels):
            yield policy["metadata"]["name"]


def _selects(selector: Document, labels: Mapping[str, str]) -> bool:
    def holds(term: Document) -> bool:
        value, operator = labels.get(term["key"]), term["operator"]
        found = value in term["values"] if operator in ("In", "NotIn") else value is not None
        return found == (operator in ("In", "Exists"))

    equal = all(labels.get(name) == value for name, value in selector.get("matchLabels", {}).items())
    return equal and all(map(holds, selector.get("matchExpressions", [])))
