"""Where Terret keeps what belongs to the user."""

import os
from pathlib import Path

from terret.base.errors import TerretError


def terret_home() -> Path:
    """`$TERRET_HOME`, or the platform's user data folder. It may not exist yet."""
    if chosen := os.environ.get("TERRET_HOME"):
        try:
            return Path(chosen).expanduser().resolve()
        except RuntimeError:  # an unknown user's home, or a loop of links
            raise TerretError("bad-setting", f"TERRET_HOME leads nowhere: {chosen}", "Set it to a folder.") from None
    import platformdirs

    return platformdirs.user_data_path("terret", appauthor=False).resolve()


def home_folder(*parts: str) -> Path:
    """A folder under the Terret home, made on first use. The home is the user's alone, as it holds copies of code."""
    home = terret_home()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = home.joinpath(*parts)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
