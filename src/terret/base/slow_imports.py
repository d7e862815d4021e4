"""Importing SDKs that define hundreds of pydantic models, of which a run uses about ten."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def deferred_validators() -> Iterator[None]:
    """A model that is defined inside builds its validator on first use. ACP and MCP import a fifth faster."""
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
    try:
        yield
    finally:
        BaseModel.model_config.pop("defer_build", None)
