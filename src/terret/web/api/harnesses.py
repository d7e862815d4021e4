"""The operator's inventory: runtimes, their approval, policies, sessions, and the YAML of any resource."""

import asyncio
from collections.abc import Mapping

import yaml
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from terret.control.inventory import (
    image_profile,
    policies_in_force,
    policy_objection,
    policy_yaml,
    runtime_document,
    sandbox_profile,
    what_starts,
)
from terret.control.manifests import as_yaml
from terret.control.policy import Policy
from terret.control.registry import all_runtimes, find_runtime
from terret.control.resources import observed
from terret.control.schema import kind_named
from terret.control.store import get_resource, list_resources, require_resource
from terret.runs.approval import approve_shown, check_runtime
from terret.runs.sessions.status import stored_state
from terret.runtimes.registered import Registered
from terret.web.api.replies import Body, json_body, reply, studio_of
from terret.web.state import Studio


class _Approval(Body):
    digest: str
    force: bool = False


def _list_runtimes(request: Request) -> Response:
    policies, sandbox = policies_in_force(), sandbox_profile(studio_of(request).root)
    return reply([_summary(runtime, policies, sandbox) for runtime in all_runtimes()])


def _read_runtime(request: Request) -> Response:
    return reply(_detail(find_runtime(request.path_params["name"]), studio_of(request)))


async def _check(request: Request) -> Response:
    await json_body(request, Body)
    runtime = await asyncio.to_thread(check_runtime, request.path_params["name"], lambda _line: None)
    return reply(await asyncio.to_thread(_detail, runtime, studio_of(request)))


async def _approve(request: Request) -> Response:
    body = await json_body(request, _Approval)
    runtime = await asyncio.to_thread(approve_shown, request.path_params["name"], body.digest, body.force)
    return reply(await asyncio.to_thread(_detail, runtime, studio_of(request)))


def _list_policies(_request: Request) -> Response:
    return reply(
        [
            {"name": name, "stored": policy.name is not None, "spec": policy.spec, "yaml": policy_yaml(name)}
            for name, policy in policies_in_force().items()
        ]
    )


def _list_sessions(_request: Request) -> Response:
    """As the controller last stored them, so that the list waits for no session."""
    return reply(
        [
            {
                "name": session.name,
                "agent": session.spec.get("agentRef"),
                "runtime": session.spec.get("runtimeRef"),
                "state": stored_state(session),
                "desiredState": session.spec["desiredState"],
                "failure": session.status.get("failure"),
                "repository": session.folder,
            }
            for session in list_resources("HarnessSession")
        ]
    )


def _read_manifest(request: Request) -> Response:
    resource = require_resource(kind_named(request.path_params["kind"]), request.path_params["name"])
    return reply({"yaml": as_yaml(observed(resource))})


def _summary(runtime: Registered, policies: Mapping[str, Policy], sandbox: Mapping[str, object]) -> dict[str, object]:
    objections = {name: policy_objection(policy, runtime) for name, policy in policies.items()}
    return runtime_document(runtime) | {
        "title": runtime.entry.title,
        "problem": runtime.problem and f"{runtime.entry.title} {runtime.problem}.",
        "next": runtime.problem and runtime.advice,
        "approvable": runtime.awaits_approval,
        "resources": image_profile(runtime) if runtime.kind == "image" else sandbox,
        "policies": [{"name": name, "eligible": not why, "reason": why} for name, why in objections.items()],
    }


def _detail(runtime: Registered, studio: Studio) -> dict[str, object]:
    """The manifest is read after the digest, so one that changes in between leaves a digest that is refused."""
    resource = get_resource("AgentRuntime", runtime.name)
    return _summary(runtime, policies_in_force(), sandbox_profile(studio.root)) | {
        "starts": [{"label": label, "text": text} for label, text in what_starts(runtime)],
        "stored": resource is not None,
        "yaml": as_yaml(observed(resource)) if resource else yaml.safe_dump(runtime_document(runtime), sort_keys=False),
    }


ROUTES = [
    Route("/runtimes", _list_runtimes),
    Route("/runtimes/{name}", _read_runtime),
    Route("/runtimes/{name}/check", _check, methods=["POST"]),
    Route("/runtimes/{name}/approve", _approve, methods=["POST"]),
    Route("/policies", _list_policies),
    Route("/sessions", _list_sessions),
    Route("/manifests/{kind}/{name}", _read_manifest),
]
