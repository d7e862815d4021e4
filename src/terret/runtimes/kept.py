"""What the Terret home keeps under a runtime's name: a folder, and the digests that the user approved."""

from pathlib import Path

from terret.base import approvals
from terret.base.files import remove_tree
from terret.base.locations import terret_home

APPROVAL = "runtime"


def runtime_folder(name: str) -> Path:
    """It may not exist yet."""
    return terret_home() / "runtimes" / name


def withdraw_approvals(name: str) -> None:
    approvals.revoke_versions(APPROVAL, [], name)


def forget_runtime(name: str) -> None:
    """Withdraws its approvals and deletes its folder. A user's own runtime has its files elsewhere, and they stay."""
    withdraw_approvals(name)
    remove_tree(runtime_folder(name))
