"""What the controller, the gateway and users may do, all within the installation's namespace."""

from terret.backends.kubernetes.api import GROUP
from terret.control.schema import KINDS
from terret.controller.cluster.documents import Document, plural
from terret.controller.cluster.names import CONTROLLER, CONTROLLER_TOKEN_SECRET, GATEWAY, USER
from terret.runs.cluster.remote import PORT, TOKEN_SECRET


def _rule(group: str, resources: str, verbs: str, *names: str) -> Document:
    rule = {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}
    return rule | ({"resourceNames": [*names]} if names else {})


_ALL_KINDS = " ".join(map(plural, KINDS))
RULES: dict[str, list[Document]] = {
    CONTROLLER: [
        _rule(GROUP, _ALL_KINDS, "get list watch"),
        _rule(GROUP, " ".join(f"{plural(kind)}/status" for kind in KINDS), "patch"),
        _rule(GROUP, "agentruns", "create delete"),
        _rule(GROUP, "harnesssessions", "create patch"),
        _rule("", "secrets", "get", CONTROLLER_TOKEN_SECRET),
        _rule("", "services", "get", GATEWAY),
    ],
    GATEWAY: [
        _rule(GROUP, "agentruns", "get"),
        _rule(GROUP, "agentruns/status", "patch"),
        _rule(GROUP, "harnesssessions", "create"),
        _rule("batch", "jobs", "create delete deletecollection"),
        _rule("apps", "deployments", "list create delete"),
        _rule("networking.k8s.io", "networkpolicies", "list create patch delete"),
        _rule("", "services", "list create delete"),
        _rule("", "persistentvolumeclaims", "get create"),
        _rule("", "pods", "list watch delete"),
        _rule("", "pods/log configmaps", "get"),
        _rule("", "events", "list"),
        _rule("", "secrets", "get create"),
        _rule("", "secrets", "patch", TOKEN_SECRET, CONTROLLER_TOKEN_SECRET),
    ],
    USER: [
        _rule(GROUP, _ALL_KINDS, "get list watch"),
        _rule(GROUP, "agentruns harnesssessions schedules", "create update patch delete"),
        _rule("", "secrets", "get", TOKEN_SECRET),
        _rule("", "services/proxy", "get create update delete", f"{GATEWAY}:{PORT}"),
    ],
}
