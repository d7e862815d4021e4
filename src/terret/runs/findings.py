"""What a backend finds out about a pod once it runs, as the receipt tells it."""

from terret.backends.sandbox import Findings
from terret.runs.store import Run

_NOT_ISOLATED = (
    "The network was not isolated: the pod reached a port that its NetworkPolicy forbids. "
    "Use a network plugin that enforces such policies."
)


def note_findings(run: Run, findings: Findings) -> None:
    """It may be called from any thread, so it leaves the saving to the next who saves."""
    run.receipt["recorded"]["digest"] = findings.digest
    others = [name for name in run.receipt["enforced"] if name != "network"]
    run.receipt["enforced"] = ["network", *others] if findings.isolated else others
    for warning in (*[_NOT_ISOLATED] * (findings.isolated is False), *findings.warnings):
        run.warn(warning)
