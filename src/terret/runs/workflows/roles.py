"""What a harness's role may do."""

from typing import TYPE_CHECKING

from terret.base.errors import RunError
from terret.control.admission import Permissions
from terret.language.ir import STANDARD_TOOLS

if TYPE_CHECKING:
    from terret.language.revision import Revision


def role_permissions(revision: "Revision") -> Permissions:
    """Refuses a harness that asks for more than a run can deliver."""
    if program := revision.workflow.program:
        raise RunError(
            "harness",
            f"Harness `{revision.harness}` has a program workflow ({program.language}, {program.path}), which no "
            "runtime here executes.",
            "Use a `session` workflow for one agent, or a `state-machine` for several.",
        )
    if revision.workflow.form != "session":
        message = f"Harness `{revision.harness}` is a state machine, and one agent is needed here."
        raise RunError("harness", message, "Use a `session` workflow, or `terret run`.")
    (role,) = revision.roles
    for tool in role.tools:
        if tool.name not in STANDARD_TOOLS:
            raise RunError(
                "harness",
                f"Agent `{role.name}` requires tool `{tool.name}`, but no runtime exposes {tool.contract}.",
                f"Require only the standard tools: {', '.join(STANDARD_TOOLS)}.",
            )
    return Permissions(tuple(tool.name for tool in role.tools) or None)
