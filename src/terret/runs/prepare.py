"""Prepare: copy the workspace, check the locks again, and assemble what the agent is told."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from terret.backends.surroundings import Surroundings, mount_points
from terret.backends.workspace import Workspace, furnish, hold_back, load_workspace
from terret.base.errors import Category, RunError, TerretError
from terret.base.files import remove_tree
from terret.base.git import GitError
from terret.context.index import copy_index
from terret.control.admission import Permissions
from terret.hub.discovery import discover
from terret.hub.rules import Rules
from terret.mcp.connections import Connection
from terret.runs.connections import all_connections, role_connections, routes
from terret.runs.conversation import model_can_resume, resume_conversation
from terret.runs.delivery import Delivery, refuse_withheld_sources
from terret.runs.egress import reach_of
from terret.runs.instructions import persona_text, rules_text, situation
from terret.runs.key_scan import find_key
from terret.runs.masking import add_needed_files, superseded_files, unapproved_files
from terret.runs.memory import Memory, may_resume, recall
from terret.runs.opening import inherit_workspace, new_workspace, unapplied_earlier
from terret.runs.plan import Plan
from terret.runs.resolve import Resolution
from terret.runs.sent import Piece
from terret.runs.store import Run
from terret.skills.selection import Selection, select_skills

if TYPE_CHECKING:
    from terret.hub.personas import Persona
    from terret.runs.browsing import BrowserSetup


@dataclass(frozen=True)
class Preparation:
    surroundings: Surroundings
    permissions: Permissions
    instructions: str
    delivery: Delivery
    session_id: str | None
    """The conversation to go on from."""
    hidden: Sequence[str]
    """Files that reach the agent in another way or must not reach it, and so stay out of its context."""
    servers: Mapping[str, str]
    """The gateway's route to each MCP server, by name."""
    connections: Sequence[Connection]
    """Those of the servers that are not Terret's own."""
    memory: Memory | None
    pieces: Sequence[Piece]
    """What the instructions are made of."""
    browser: "BrowserSetup | None" = None


@contextmanager
def _failing_as(category: Category) -> Iterator[None]:
    try:
        yield
    except RunError:
        raise
    except TerretError as error:
        raise RunError(category, error.message, error.next) from None


def prepare(run: Run, plan: Plan, resolution: Resolution) -> Preparation:
    request, entry, backend, copy = plan.request, resolution.runtime.entry, resolution.backend, run.agent_copy
    of_role = role_connections(resolution.revision, request.harness)
    browser = None
    if request.browser:
        from terret.runs.browsing import browser_setup

        browser = browser_setup()
    delivery = Delivery(run, backend)
    if resolution.revision:
        delivery.inline(resolution.revision, request.source_root)
    workspace = load_workspace(run.workspace) or open_workspace(run, plan)  # a workflow's step has one already
    _refuse_visible_key(run, plan)
    ignored = mount_points(workspace, plan.sandbox)
    with _failing_as("harness"):
        selection = _furnish_and_mask(run, plan, resolution, workspace, ignored)
        discovery = discover(copy.files, workspace.folder)
        persona = discovery.persona(request.persona) if request.persona else None
    for warning in discovery.warnings:
        run.warn(warning)

    permissions = resolution.permissions_as(persona)
    surroundings = Surroundings(workspace, copy, backend, plan.sandbox, permissions.read_only, reach_of(resolution))
    own_folders = entry.own_skills_folders(permissions.tools)
    delivery.offer(discovery, selection, surroundings.root, workspace.folder, own_folders)
    places = [copy.files / place for place in (workspace.folder, *workspace.folder.parents)]
    # An answer that a caller reads, such as a typed result, has no place for notes.
    memory = recall(run, plan.governance.agent, writable=not permissions.read_only and not request.follow_up)
    setting = situation(request.sandboxed, permissions.read_only, resolution.hosts, chat=bool(request.session))
    if browser:
        setting += f"\n\n{browser.instruction}"
    self_loaded = {rules.path for rules in discovery.rules if entry.reads_rules(copy.files / rules.path, places)}
    instructions, pieces = _assemble(setting, resolution, persona, discovery.rules, self_loaded, delivery, memory)
    name = run.receipt["resolved"]["runtime"] or entry.name
    earlier = plan.earlier if plan.earlier and may_resume(plan.earlier, run) else None
    resumes = earlier and model_can_resume(earlier, run, entry)
    session_id = resume_conversation(earlier, name, surroundings.home.source) if earlier and resumes else None
    if permissions.read_only:
        add_needed_files(entry, copy.files, workspace.folder)
    run.receipt["resolved"]["persona"] = persona.name if persona else None
    hidden = [*selection.masked_paths, *(rules.path for rules in discovery.rules)]
    if permissions.tools is None:
        copy_index(plan.repository, copy.files)
    run.details["mountPoints"] = ignored
    connections = all_connections(run, of_role, selection.servers, permissions.tools is None)
    servers = routes(connections, permissions.tools is None and "mcp" in entry.claims)
    return Preparation(
        *(surroundings, permissions, instructions, delivery, session_id, hidden),
        *(browser.among(servers) if browser else servers, connections, memory, pieces, browser),
    )


def _assemble(
    setting: str,
    resolution: Resolution,
    persona: "Persona | None",
    chain: Sequence[Rules],
    self_loaded: Collection[str],
    delivery: Delivery,
    memory: Memory | None,
) -> tuple[str, list[Piece]]:
    """The instructions, and their pieces. `self_loaded` are the files of rules that the runtime reads by itself."""
    before = [Piece("terret", None, setting), Piece("system-prompt", None, resolution.system_prompt)]
    if persona:
        before.append(Piece("persona", persona.name, persona_text(persona)))
    files = [Piece("rules", rules.path, None if rules.path in self_loaded else rules.text.strip()) for rules in chain]
    *inlined, offers = delivery.texts
    after = [
        *(Piece("skill", name, text) for name, text in zip(delivery.inlined, inlined, strict=True)),
        Piece("skill-offers", None, offers),
        Piece("memory", None, memory.text if memory else ""),
    ]
    texts = [*(p.text for p in before), rules_text(chain, self_loaded.__contains__), *(p.text for p in after)]
    return "\n\n".join(filter(None, texts)), [*before, *files, *after]


def skills_for(run: Run, plan: Plan, resolution: Resolution, workspace: Workspace) -> Selection:
    """What the locks allow this agent, in the run's copy. Raises TerretError if a lock cannot be used."""
    request, entry = plan.request, resolution.runtime.entry
    task = "\n".join([*run.details.get("earlierPrompts", []), request.prompt])
    servers = resolution.permissions.tools is None and "mcp" in entry.claims
    return select_skills(
        *(workspace.root, run.agent_copy.files),
        runtime=entry.name,
        folder=workspace.folder,
        task=task,
        servers=servers,
        lock_in=plan.repository.root if request.stand_in else None,
        without=request.stand_in.without if request.stand_in else (),
    )


def _furnish_and_mask(
    run: Run, plan: Plan, resolution: Resolution, workspace: Workspace, ignored: list[str]
) -> Selection:
    """Takes out of the copy withheld skills, unapproved hooks and servers, and what sync wrote that a run replaces."""
    request, entry, copy = plan.request, resolution.runtime.entry, run.agent_copy
    selection = skills_for(run, plan, resolution, workspace)
    if resolution.revision and request.source_root:
        refuse_withheld_sources(resolution.revision, request.source_root, workspace.root, selection)
    unapproved = unapproved_files(entry, copy.files, workspace.root, workspace.folder, ignored)
    unannounced = {*selection.masked_paths, *superseded_files(entry, copy.files, workspace.root, workspace.folder)}
    furnish(workspace, copy, resolution.backend, ignored)
    hold_back(copy, sorted({*unapproved, *unannounced}))
    for path, file in (pair for pair in unapproved.items() if pair[0] not in unannounced):
        run.warn(f"{path} was hidden from the agent, as it can start programs. To allow it: terret approve {file}")
    return selection


@_failing_as("startup")
def open_workspace(run: Run, plan: Plan) -> Workspace:
    """Unless its patch is applied, an earlier run hands on its snapshot, and the new patch covers both runs."""
    if (earlier := unapplied_earlier(plan)) is None:
        return new_workspace(run, plan, run.agent_copy)
    try:
        return inherit_workspace(run, earlier, run.agent_copy, earlier.patch)
    except GitError as error:
        raise RunError(
            "startup",
            f"The workspace of run {earlier.id} cannot be rebuilt: {error.detail[:500]}",
            f"Apply its patch with `terret runs apply {earlier.id}`, then continue it.",
        ) from None


def _refuse_visible_key(run: Run, plan: Plan) -> None:
    files = run.agent_copy.files
    try:
        holder = find_key([files, *plan.sandbox.include], run.secrets)
    except TimeoutError:
        run.warn("The files that the agent can read are too many to search for the model provider's key.")
        return
    if holder:
        remove_tree(run.workspace)
        raise RunError(
            "policy-denied",
            f"{holder.relative_to(files) if holder.is_relative_to(files) else holder} holds the model provider's key, "
            "and the agent could read it.",
            "Move the key out of that file, or have git ignore the file and keep it out of sandbox.include.",
        )
