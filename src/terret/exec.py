"""Skill delivery for third-party adapters. Each name loads when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from terret.language.delivery import (
        MAX_DELIVERED_SKILL_BYTES,
        SkillDelivery,
        SkillDeliveryMap,
        load_skill_deliveries,
    )
    from terret.skills.folder import SKILL_ENTRY_FILE
    from terret.skills.locks import HarnessSkillDeliveryError

__all__ = [
    "MAX_DELIVERED_SKILL_BYTES",
    "SKILL_ENTRY_FILE",
    "HarnessSkillDeliveryError",
    "SkillDelivery",
    "SkillDeliveryMap",
    "load_skill_deliveries",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("terret.language.delivery"), name)


def __dir__() -> list[str]:
    return __all__
