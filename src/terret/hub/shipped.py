"""The texts that a new hub starts from."""

from pathlib import Path

# With this ending, no agent or checker takes a template for rules that apply to this package.
_ENDING = ".in"
_FOLDER = Path(__file__).with_name("templates")


def shipped_text(name: str) -> str:
    return (_FOLDER / f"{name}{_ENDING}").read_text(encoding="utf-8")


def shipped_names(folder: str) -> list[str]:
    """The templates below `folder`, named from there."""
    top = _FOLDER / folder
    return sorted(path.relative_to(top).as_posix().removesuffix(_ENDING) for path in top.rglob(f"*{_ENDING}"))
