"""What a cluster is sent for a run: the spec of its AgentRun, and its upload."""

import contextlib
from pathlib import Path
from typing import Any

from terret.base.errors import RunError, TerretError
from terret.base.files import remove_tree
from terret.base.locations import home_folder
from terret.gateway.models import resolve_model
from terret.runs.cluster import archive
from terret.runs.cluster.remote import Remote
from terret.runs.dispatch.packing import Packing, is_script, own_keys
from terret.runs.plan import Plan, make_plan
from terret.runs.receipt import new_receipt
from terret.runs.redaction import redact
from terret.runs.request import RunRequest
from terret.runs.store import Run, new_run_id

_MAX_PROMPT_BYTES = 512 * 1024
_UNPACKING_SECONDS = 600
"""The gateway answers only once it has made a repository of the upload."""


def plan_for_cluster(request: RunRequest) -> Plan:
    """Raises TerretError for bad input, and for what only this machine could do."""
    if not request.sandboxed:
        raise _unsupported("--no-sandbox", "Leave it out, or run it here.")
    if request.steering or request.follow_up or request.model_variables:
        raise _unsupported("A run that Terret steers from this machine", "Run it here.")
    plan = make_plan(request, elsewhere=True)
    if plan.request.browser:
        raise _unsupported("--browser", "Run it here, where your grants and the browser are.")
    if len(plan.request.prompt.encode()) > _MAX_PROMPT_BYTES:
        raise _unsupported(f"A task of more than {_MAX_PROMPT_BYTES:,} bytes", "Put it into a file, and name that.")
    if plan.model:
        with contextlib.suppress(RunError):  # that one belongs in a receipt
            resolve_model(plan.model, {}, request.folder)
    return plan


def spec_of(plan: Plan, upload: str) -> dict[str, Any]:
    """The AgentRun's."""
    request = plan.request
    budget = {"maxCostUsd": request.max_cost, "maxTokens": request.max_tokens}
    spec = {
        "task": request.prompt,
        "workspace": {"upload": upload},
        "agentRef": request.agent,
        "runtimeRef": request.runtime,
        "model": None if is_script(request.model) else request.model,
        "systemPrompt": request.system_prompt or None,
        "timeout": request.timeout and f"{max(request.timeout, 0.001):.3f}".rstrip("0").rstrip(".") + "s",
        "verify": request.verify,
        "budget": {key: limit for key, limit in budget.items() if limit} or None,
        "allowHosts": list(request.allow_hosts) or None,
        "args": list(request.adapter_args) or None,
    }
    return redact({key: value for key, value in spec.items() if value is not None}, own_keys())


def send_workspace(remote: Remote, request: RunRequest) -> str:
    """For what is not a stored run. Returns the upload's id."""
    return send_plan(remote, plan_for_cluster(request))[0]


def send_plan(remote: Remote, plan: Plan) -> tuple[str, Packing]:
    draft = _Draft(new_receipt(new_run_id(), "", str(plan.repository.root), "", None), {}, plan.repository.root)
    try:
        packing = Packing(draft, plan)
        upload(remote, draft.id, packing.pack())
    finally:
        remove_tree(draft.folder)
    return draft.id, packing


def upload(remote: Remote, upload_id: str, file: Path) -> None:
    if file.stat().st_size > archive.MAX_BYTES:
        raise archive.too_large()
    with open(file, "rb") as content:
        remote.ask("PUT", f"/uploads/{upload_id}", content=content, timeout=_UNPACKING_SECONDS)


class _Draft(Run):
    @property
    def folder(self) -> Path:
        return home_folder("trials") / self.id  # which is swept, should Terret be killed


def _unsupported(what: str, advice: str) -> TerretError:
    return TerretError("unsupported-option", f"{what} cannot be used with --backend kubernetes.", advice)
