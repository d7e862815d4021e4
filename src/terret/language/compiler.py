"""From a `.harness` file to its canonical form, or to all that is wrong with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.text import read_text
from terret.language import syntax
from terret.language.checks import check
from terret.language.diagnostics import MAX_DIAGNOSTICS, Diagnostic, warning
from terret.language.ir import Bundle
from terret.language.lowering import lower
from terret.language.parser import parse
from terret.skills.folder import read_skill_source

MAX_HARNESS_BYTES = 1024 * 1024


@dataclass(frozen=True)
class Compilation:
    bundle: Bundle | None
    """None if there is an error."""
    diagnostics: tuple[Diagnostic, ...]
    """In the order of the file."""


def compile_file(file: Path, *, source_root: Path | None = None) -> Compilation:
    """Raises TerretError only if the file cannot be read as text.

    With a `source_root`, it also warns of each skill source that cannot be locked there.
    """
    document, syntax_errors = parse(read_text(file, MAX_HARNESS_BYTES))
    errors: list[Diagnostic] = []
    warnings: list[Diagnostic] = []
    for diagnostic in chain(syntax_errors, check(document)):
        if diagnostic.severity == "error":
            errors.append(diagnostic)
        elif len(warnings) < MAX_DIAGNOSTICS:
            warnings.append(diagnostic)
        if len(errors) == MAX_DIAGNOSTICS:
            break
    if source_root is not None:
        warnings += islice(_check_sources(document, source_root), MAX_DIAGNOSTICS - len(warnings))
    return Compilation(None if errors else lower(document), tuple(sorted({*errors, *warnings})))


def _check_sources(document: syntax.Document, source_root: Path) -> Iterator[Diagnostic]:
    """Only warnings, because a run may be given another root."""
    for skill in document.all(syntax.Skill):
        if skill.source:
            try:
                read_skill_source(source_root, skill.source.value)
            except TerretError as failure:
                yield warning(skill.source, f"This source cannot be locked: {failure.message} {failure.next}")
