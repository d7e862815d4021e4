"""The plan that results once settings, policy and an earlier run have filled the gaps of a request."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from terret.backends.sandbox_settings import SandboxSettings, sandbox_settings
from terret.base.errors import RefusedError, TerretError
from terret.base.git import Repository, find_project, find_repository
from terret.base.settings import load_settings
from terret.control.governance import Governance, load_governance
from terret.gateway.hosts import parse_host
from terret.runs.details import Details
from terret.runs.manage import find_run, patch_of
from terret.runs.request import RunRequest
from terret.runs.roles import checked_roles, first_model
from terret.runs.store import Run

DEFAULT_TIMEOUT_SECONDS = 3600.0


@dataclass(frozen=True)
class Plan:
    request: RunRequest
    repository: Repository
    model: str
    timeout: float
    default_runtime: str | None
    sandbox: SandboxSettings
    earlier: Run | None
    condition: str | None
    """The task's completion condition."""
    governance: Governance

    @property
    def model_variables(self) -> Mapping[str, str]:
        """Those of a chat's client or a cluster's Secrets, or else this process's own."""
        return self.request.model_variables or os.environ

    @property
    def check(self) -> str | None:
        """The user's check, in the working folder, and then the task's condition, at the repository's top."""
        verify, up = self.request.verify, os.path.relpath(self.repository.root, self.request.folder)
        if not self.condition or (up == "." and verify in (None, "", self.condition)):
            return self.condition or verify
        steps = [
            verify and f"sh -c {shlex.quote(verify)}",
            up != "." and f"cd {up}",
            f"sh -c {shlex.quote(self.condition)}",
        ]
        return " && ".join(step for step in steps if step)

    def details(self) -> Details:
        request, earlier = self.request, self.earlier
        return Details(
            folder=str(request.folder),
            sandboxed=request.sandboxed,
            session=request.session,
            harness=str(request.harness) if request.harness else None,
            deployment=request.deployment,
            sourceRoot=str(request.source_root) if request.source_root else None,
            roles=list(request.roles),
            maxSteps=request.max_steps,
            verify=request.verify,
            timeout=self.timeout,
            maxCost=request.max_cost,
            maxTokens=request.max_tokens,
            allowHosts=list(request.allow_hosts),
            systemPrompt=request.system_prompt,
            tools=None if request.tools is None else list(request.tools),
            condition=self.condition,
            earlierPrompts=[*earlier.details["earlierPrompts"], earlier.receipt["prompt"]] if earlier else [],
        )


def make_plan(request: RunRequest, elsewhere: bool = False) -> Plan:
    """Raises TerretError for bad input, before any run exists.

    A run that goes `elsewhere` comes under the Agents and Policies there, which may also supply its model.
    """
    if not request.prompt.strip() and not request.task:
        raise TerretError("empty-prompt", "The task is empty.", 'Say what to do: terret run "Fix the failing test".')
    if any("\ud800" <= character <= "\udfff" for character in request.prompt):
        raise TerretError("bad-encoding", "The task is not UTF-8 text.", "Convert it, for example with `iconv`.")
    request = replace(request, roles=checked_roles(request.roles, request.folder))
    earlier = _continued_run(request.continues) if request.continues else None
    inherits_task = request.task is None
    if earlier and earlier.session != request.session:
        raise TerretError("cannot-continue", f"{earlier.id} is a chat session, not a run.", "Use `terret chat`.")
    if earlier and request.inherits and not request.session:
        request = _inherit(request, earlier)
    earlier = request.sent.earlier if request.sent else earlier
    request = _locate(request)
    repository = find_repository(request.folder)
    request, condition = _with_task(request, repository, inherits_task)
    root = request.stand_in.root if request.stand_in else repository.root
    settings: dict[str, Any] = load_settings(find_project(root) if request.stand_in else repository.main_root)
    governance = Governance() if elsewhere else load_governance(request.agent)
    request = replace(request, browser=request.browser or governance.defaults.get("browser", False))
    runtime = governance.default_runtime((request.sent and request.sent.default_runtime) or settings.get("runtime"))
    request = replace(request, allow_hosts=tuple(str(parse_host(host)) for host in request.allow_hosts))
    model = request.model or governance.default_model(request.runtime or runtime)
    model = model or request.offered_model or settings.get("model") or first_model(request.roles) or ""
    if not model and not elsewhere:
        raise TerretError(
            "no-model",
            "No model is configured.",
            "Pass --model PROVIDER:NAME, or store one with `terret config set model PROVIDER:NAME`. The providers are "
            "anthropic, openai, openai-chat (any compatible server) and google, each with its usual key variable. "
            "To try Terret without a key, use script:FILE.",
        )
    if request.verify is None:
        request = replace(request, verify=settings.get("verify"))
    sandbox = sandbox_settings(settings, root)
    timeout = governance.timeout(request.timeout, DEFAULT_TIMEOUT_SECONDS)
    return Plan(request, repository, model, timeout, runtime, sandbox, earlier, condition, governance)


def _with_task(request: RunRequest, repository: Repository, inherited: bool) -> tuple[RunRequest, str | None]:
    """Puts the task into the prompt, which a continuation has had already, and returns its condition."""
    if request.task is None:
        return request, None
    from terret.tasks.conditions import is_approved
    from terret.tasks.project import open_tasks

    with open_tasks(repository) as graph:
        if inherited and request.task not in (task.id for task in graph.list()):
            return replace(request, task=None), None  # closed since, which must not strand the earlier run's work
        task = graph.get(request.task)
    if task.done_when and not request.sandboxed and not is_approved(repository, task.done_when):
        raise RefusedError(
            "condition-unapproved",
            f"The condition of {task.id} is not approved, and with --no-sandbox it would run with your rights.",
            f"Leave out --no-sandbox, or read it with `terret task show {task.id}` and approve it by typing it: "
            f"`terret task update {task.id} --done-when CMD`.",
        )
    if request.sent or (request.continues and request.prompt.strip()):
        return request, task.done_when
    parts = [
        f"{task.id}: {task.title}",
        task.description,
        task.notes and f"Notes: {task.notes}",
        "\n".join(f"Decision: {decision}" for decision in task.decisions),
        task.done_when and f"It is done when this passes, at the top of the repository: {task.done_when}",
        request.prompt.strip(),
    ]
    return replace(request, prompt="\n\n".join(filter(None, parts))), task.done_when


def _locate(request: RunRequest) -> RunRequest:
    """Makes the paths absolute. Skill sources lie beside the harness file unless another root is given."""
    folder = request.folder.resolve()
    if request.harness is None:
        if request.deployment or request.source_root or request.roles or request.max_steps:
            message = "--deployment, --source-root, --role and --max-steps need a harness."
            raise TerretError("usage", message, "Add --harness FILE.")
        return replace(request, folder=folder)
    harness = folder / request.harness
    return replace(
        request, folder=folder, harness=harness, source_root=folder / (request.source_root or harness.parent)
    )


def _continued_run(run_id: str) -> Run:
    run = find_run(run_id)
    if not run.finished:
        raise TerretError("still-running", f"Run {run.id} is still going.", f"Wait, or `terret runs cancel {run.id}`.")
    if run.receipt["patch"]["state"] == "discarded" or "mountPoints" not in run.details:
        raise TerretError(
            "cannot-continue", f"Run {run.id} was discarded or never started.", "Start again without --continue."
        )
    patch_of(run)
    return run


def _model_of(run: Run) -> str | None:
    """A script that a cluster supplied is no file of this machine."""
    model, place = run.receipt["resolved"]["model"], run.details.get("cluster")
    foreign = place and model.startswith("script:") and model.removeprefix("script:") not in place["paths"].values()
    return None if foreign else model


def _inherit(request: RunRequest, earlier: Run) -> RunRequest:
    """A continuation keeps every choice of the earlier run that it does not make again, but never --no-sandbox."""
    details, receipt = earlier.details, earlier.receipt
    folder = Path(details["folder"])
    if request.task not in (None, receipt["task"]):
        raise TerretError(
            "usage", f"Run {earlier.id} was not for task {request.task}.", "Leave out --task or --continue."
        )
    applied = receipt["patch"]["state"] in ("applied", "superseded") and receipt["phase"] == "Succeeded"
    if request.harness is None and details["harness"] and details["sourceRoot"]:
        request = replace(
            request,
            harness=Path(details["harness"]),
            deployment=request.deployment or details["deployment"],
            source_root=request.source_root or Path(details["sourceRoot"]),
            roles=(*details["roles"], *request.roles),
            max_steps=request.max_steps or details["maxSteps"],
        )
    return replace(
        request,
        folder=folder if folder.is_dir() else Path(receipt["repository"]),
        harness=request.harness and request.folder / request.harness,
        source_root=request.source_root and request.folder / request.source_root,
        model=request.model or _model_of(earlier),
        task=request.task or (None if applied else receipt["task"]),
        persona=request.persona or receipt["resolved"]["persona"],
        agent=request.agent or receipt["resolved"]["agent"],
        allow_hosts=request.allow_hosts or tuple(details["allowHosts"]),
        browser=request.browser or "browser" in receipt,
        system_prompt=request.system_prompt or details["systemPrompt"],
        tools=request.tools if request.tools is not None or details["tools"] is None else tuple(details["tools"]),
        verify=details["verify"] if request.verify is None else request.verify,
        timeout=request.timeout or details["timeout"],
        max_cost=request.max_cost or details["maxCost"],
        max_tokens=request.max_tokens or details["maxTokens"],
    )
