"""The CustomResourceDefinitions, derived from the published JSON Schemas."""

from terret.backends.kubernetes.api import GROUP
from terret.control.schema import API_VERSION, schema_of
from terret.control.store import Kind
from terret.controller.cluster.documents import Document, plural

_ANY = {"x-kubernetes-preserve-unknown-fields": True}
_KEPT = ("description", "required", "pattern", "enum", "minimum", "maximum", "minItems", "minLength")
_CONDITION = '.status.conditions[?(@.type=="Ready")]'
_READY = {"Ready": f"{_CONDITION}.status"}
_COLUMNS: dict[Kind, dict[str, str]] = {
    "AgentRuntime": _READY | {"Contract": ".spec.contractVersion", "Image": ".spec.image"},
    "Policy": _READY,
    "Agent": _READY | {"Runtime": ".spec.runtimeRef", "Policy": ".spec.policyRef", "Model": ".spec.model"},
    "AgentRun": {
        "Phase": ".status.phase",
        "Agent": ".spec.agentRef",
        "Run": ".status.runId",
        "Failure": ".status.failure.category",
    },
    "HarnessSession": {"Phase": ".status.phase", "Desired": ".spec.desiredState", "Agent": ".spec.agentRef"},
    "Schedule": _READY
    | {"Schedule": ".spec.schedule", "Last": ".status.lastRunName", "Next": ".status.nextScheduleTime"},
}


def definition(kind: Kind) -> Document:
    whole = schema_of(kind)
    spec, status = _structural(whole["properties"]["spec"]), {"type": "object", **_ANY}
    if kind in ("AgentRun", "HarnessSession"):
        status["default"] = {"phase": "Pending"}
    if kind == "AgentRun":
        rule = {"rule": "self == oldSelf", "message": "An AgentRun cannot change. Delete it, or give it another name."}
        spec["x-kubernetes-validations"] = [rule]
    problem = f"{_CONDITION}.message" if kind == "AgentRuntime" else ".status.failure.message"
    columns = [
        *({"name": name, "type": "string", "jsonPath": path} for name, path in _COLUMNS[kind].items()),
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        {"name": "Problem", "type": "string", "jsonPath": problem, "priority": 1},
    ]
    schema = {"type": "object", "description": whole["description"], "required": ["spec"]}
    version = {
        "name": API_VERSION.partition("/")[2],
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": columns,
        "schema": {"openAPIV3Schema": schema | {"properties": {"spec": spec, "status": status}}},
    }
    names = {"kind": kind, "plural": plural(kind), "singular": kind.lower(), "categories": ["terret"]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural(kind)}.{GROUP}"},
        "spec": {"group": GROUP, "scope": "Namespaced", "names": names, "versions": [version]},
    }


def _structural(schema: Document) -> Document:
    """What Kubernetes cannot say, it lets through whole. The gateway checks it, and puts the fault into the status."""
    described = {key: schema[key] for key in ("description",) if key in schema}
    if schema.get("title") == "unsupported":
        return {"description": f"Not supported. {schema['description']}", "nullable": True, **_ANY}
    if not isinstance(kind := schema.get("type", "string" if "enum" in schema else None), str):
        return described | _ANY
    result = {"type": kind} | {key: schema[key] for key in _KEPT if key in schema}
    if "exclusiveMinimum" in schema:
        result |= {"minimum": schema["exclusiveMinimum"], "exclusiveMinimum": True}
    if "properties" in schema:
        result["properties"] = {name: _structural(field) for name, field in schema["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            result[key] = _structural(schema[key])
    return result
