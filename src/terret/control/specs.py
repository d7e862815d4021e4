"""Bringing a spec that fits its schema into its one stored form, and checking what a schema cannot."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from terret.base.errors import TerretError
from terret.control.cron import check_schedule
from terret.control.durations import seconds
from terret.control.policy import ANY
from terret.control.schema import Field, FieldError
from terret.control.store import Kind
from terret.gateway.apis import APIS
from terret.gateway.hosts import authority, parse_host
from terret.gateway.models import with_whole_path
from terret.runtimes.description import contract_of, locate, spec_problem
from terret.runtimes.registered import ACP, SESSION

Spec = dict[str, Any]

_TOOLS = {
    "read_file": "workspace.read",
    "glob": "workspace.glob",
    "list_directory": "workspace.glob",
    "search": "workspace.search",
    "edit_file": "workspace.edit",
    "write_file": "workspace.write",
    "shell": "process.exec",
    "execute_command": "process.exec",
}
_PROVIDERS = {"ollama": "openai-chat"}


def normalise(kind: Kind, name: str, spec: Spec, folder: Path) -> Spec:
    """Raises FieldError, whose field starts below `spec`. Relative paths are taken from `folder`."""
    spec = _RULES[kind](spec)
    if len(spec.get("workspace", {})) > 1:
        raise FieldError(("workspace",), "has both git and upload", "Keep one of the two.")
    if kind == "AgentRuntime":
        if problem := spec_problem(name, spec):
            raise FieldError(*problem, "See `terret resource schema AgentRuntime`.")
        spec = locate(spec, folder)
    timeouts = {("timeout",): spec.get("timeout"), ("budget", "timeout"): spec.get("budget", {}).get("timeout")}
    for field, timeout in timeouts.items():
        if timeout and seconds(timeout) is None:
            raise FieldError(field, "must be longer than zero", "Leave it out for the default.")
    if "model" in spec:
        spec["model"] = with_whole_path(spec["model"], folder)
    return spec


def _runtime(spec: Spec) -> Spec:
    _flatten_model(spec)
    spec.pop("authSecretRef", None)  # only a cluster has Secrets
    if sum(key in spec for key in ("catalogue", "command", "image")) != 1:
        raise FieldError((), "needs exactly one of catalogue, command and image", "Say which program this runtime is.")
    contract = contract_of(spec)
    if (contract == SESSION) != ("session" in spec):
        field = "session" if contract == SESSION else "contractVersion"
        advice = f"A session adapter has `contractVersion: {SESSION}` and `session: {{protocol: openai-chat}}`."
        raise FieldError((field,), "is missing" if contract == SESSION else f"must be {SESSION}", advice)
    if "resources" in spec and "image" not in spec:
        raise FieldError(("resources",), "is only for an image", "Use `terret config set sandbox.memory`.")
    if "catalogue" in spec:
        for key in (key for key in ("apis", "capabilities", "contractVersion") if spec.get(key, ACP) != ACP):
            raise FieldError((key,), "is set by the catalogue", "Remove it.")
    return spec | {"contractVersion": contract}


def _policy(spec: Spec) -> Spec:
    _translate_policy(spec)
    for key, label in (("runtimes", "name"), ("unmetered", "runtime")):
        names = [entry[label] for entry in spec.get(key, [])]
        for index in (index for index, name in enumerate(names) if name in names[:index]):
            raise FieldError((key, index), f"lists {names[index]} again", "Join the two entries.")
    for index, entry in enumerate(spec.get("unmetered", [])):
        if entry.get("subscription") and entry["runtime"] == ANY:
            raise FieldError(("unmetered", index, "runtime"), "must name one runtime", "A login is lent to one vendor.")
    for key, hosts in spec.get("egress", {}).items():
        spec["egress"][key] = [_host(host, ("egress", key, index)) for index, host in enumerate(hosts)]
    if "tools" in spec:
        spec["tools"] = _tools(spec["tools"])
    return spec


def _translate_policy(spec: Spec) -> None:
    """Turns Sympozium's sections into ours."""
    harness = spec.pop("harnessPolicy", {})
    if harness.get("enabled"):
        spec.setdefault("runtimes", [{"name": ANY}])
    elif "enabled" in harness and spec.setdefault("runtimes", []):
        raise FieldError(("harnessPolicy", "enabled"), "is false, but `runtimes` permits some", "Remove one of them.")
    if harness.get("modelMediation") and any(entry.get("subscription") for entry in spec.get("unmetered", [])):
        raise FieldError(("harnessPolicy", "modelMediation"), "rules out a subscription", "Remove one of them.")
    exception = {"runtime": ANY, "reason": "The policy sets harnessPolicy.allowUnmetered."}
    _move(spec, "unmetered", harness.get("allowUnmetered") and [exception], ("harnessPolicy", "allowUnmetered"))
    _move(spec, "images", spec.pop("imagePolicy", {}).get("allowedRegistries"), ("imagePolicy",))
    _move(spec, "models", spec.pop("modelPolicy", {}).get("allowedModels"), ("modelPolicy",))
    _move(spec, "requireSandbox", spec.pop("sandboxPolicy", {}).get("required"), ("sandboxPolicy",))
    hosts = [
        _host(authority(rule["host"], rule.get("port")), ("networkPolicy", "allowedEgress", index, "host"))
        for index, rule in enumerate(spec.pop("networkPolicy", {}).get("allowedEgress", []))
    ]
    _move(spec, "egress", hosts and {"hosts": hosts}, ("networkPolicy",))
    gating = spec.pop("toolGating", {})
    actions = ("allow", "deny") if gating.get("defaultAction") == "deny" else ("deny",)
    lists = {action: [r["tool"] for r in gating.get("rules", []) if r["action"] == action] for action in actions}
    _move(spec, "tools", gating and lists, ("toolGating",))


def _agent(spec: Spec) -> Spec:
    for reference in spec.get("authRefs", []):
        reference["provider"] = _PROVIDERS.get(reference["provider"], reference["provider"])
    default = spec.pop("agents", {}).get("default", {})
    _move(spec, "timeout", default.get("runTimeout"), ("agents", "default", "runTimeout"))
    if "model" in default:
        providers, field = {r["provider"] for r in spec.get("authRefs", [])}, ("agents", "default", "model")
        _move(spec, "model", _model(providers.pop() if len(providers) == 1 else None, default["model"], field), field)
    if "memory" in spec:
        spec["memory"] = {"enabled": True, "maxSizeKB": 256} | spec["memory"]
    return spec


def _run(spec: Spec) -> Spec:
    _flatten_model(spec)
    if isinstance(spec["task"], dict):
        parameters, field = spec["task"]["parameters"], ("task", "parameters")
        spec["task"] = parameters["prompt"]
        _move(spec, "runtimeRef", parameters.get("runtime"), (*field, "runtime"))
        _move(spec, "args", _arguments(parameters.get("args"), (*field, "args")), (*field, "args"))
    if "toolPolicy" in spec:  # as in Sympozium, a run's empty list is no list
        spec["toolPolicy"] = _tools({key: tools for key, tools in spec["toolPolicy"].items() if tools})
    if "allowHosts" in spec:
        spec["allowHosts"] = [_host(host, ("allowHosts", index)) for index, host in enumerate(spec["allowHosts"])]
    return spec


def _session(spec: Spec) -> Spec:
    return spec | {"desiredState": spec.get("desiredState", "running")}


def _schedule(spec: Spec) -> Spec:
    spec = {"timeZone": "UTC", "suspend": False, "missedRuns": "once", **_run(spec)}
    for field, zone in (("schedule", "UTC"), ("timeZone", spec["timeZone"])):
        try:
            check_schedule(spec["schedule"], zone)
        except ValueError as error:
            advice = 'For nine on weekdays, write `schedule: "0 9 * * 1-5"` and `timeZone: Europe/Paris`.'
            raise FieldError((field,), f"is wrong: {error}", advice) from None
    return spec


_RULES: dict[Kind, Callable[[Spec], Spec]] = {
    "AgentRuntime": _runtime,
    "Policy": _policy,
    "Agent": _agent,
    "AgentRun": _run,
    "HarnessSession": _session,
    "Schedule": _schedule,
}


def _move(spec: Spec, key: str, value: Any, origin: Field) -> None:
    if value and spec.setdefault(key, value) != value:
        raise FieldError(origin, f"sets what `{key}` sets too", "Keep one of the two.")


def _flatten_model(spec: Spec) -> None:
    if isinstance(model := spec.get("model"), dict):
        spec["model"] = _model(model.get("provider"), model["model"], ("model", "model"))
        _move(spec, "authSecretRef", model.get("authSecretRef"), ("model", "authSecretRef"))


def _model(provider: str | None, name: str, field: Field) -> str:
    prefix, _, rest = name.partition(":")
    if prefix in (*APIS, "script") and rest:
        return name
    if provider is None:
        raise FieldError(field, "names no provider", f"Write it as PROVIDER:{name}, with one of {', '.join(APIS)}.")
    return f"{_PROVIDERS.get(provider, provider)}:{name}"


def _arguments(text: str | None, field: Field) -> list[str]:
    try:
        words = json.loads(text or "[]")
    except (ValueError, RecursionError):
        words = None
    if not isinstance(words, list) or not all(isinstance(word, str) and word.isprintable() for word in words):
        raise FieldError(field, "must be a JSON list of strings", """Write it like '["--flag", "value"]'.""")
    return words


def _tools(rule: dict[str, list[str]]) -> dict[str, list[str]]:
    return {key: list(dict.fromkeys(_TOOLS.get(tool, tool) for tool in tools)) for key, tools in rule.items()}


def _host(text: str, field: Field) -> str:
    try:
        return str(parse_host(text))
    except TerretError as error:
        raise FieldError(field, f"must be a host, not {text!r}", error.next) from None
