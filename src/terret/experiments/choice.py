"""The runtime and the model that a person named, for trials that run in a folder of their own."""

from pathlib import Path

from terret.base.errors import RefusedError
from terret.experiments.tasks import Limits, Task, Variant
from terret.experiments.trial import preview_trial
from terret.gateway.models import with_whole_path


def admitted_variant(task: Task, runtime: str | None, model: str | None, limits: Limits) -> Variant:
    """Raises what would stop every trial, before any starts."""
    model = model and with_whole_path(model, Path())
    preview = preview_trial(task, Variant(runtime=runtime, model=model), limits)
    if failure := preview["failure"]:
        raise RefusedError(failure["category"], failure["message"], failure["next"])
    return Variant(runtime=preview["resolved"]["runtime"], model=preview["resolved"]["model"])
