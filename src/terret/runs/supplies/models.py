"""Giving a request in the gateway what its model needs."""

from dataclasses import replace

from terret.control.governance import load_governance
from terret.runs.request import RunRequest
from terret.runs.supplies.keys import provider_variables
from terret.runs.supplies.scripts import supplied_model


def with_model(request: RunRequest, secret: str | None = None) -> RunRequest:
    """Fetches its script, and adds the keys of its Agent, preferring `secret`. Raises TerretError."""
    governance = load_governance(request.agent)
    default = None if request.model else governance.default_model(request.runtime or governance.default_runtime(None))
    supplied_model(default)
    roles = (role.partition(",") for role in request.roles)
    return replace(
        request,
        model=supplied_model(request.model),
        offered_model=supplied_model(request.offered_model),
        roles=tuple(f"{role}{comma}{supplied_model(model.strip())}" for role, comma, model in roles),
        model_variables=provider_variables(governance.defaults.get("authRefs", []), secret),
    )
