"""What an endpoint runs. Whoever starts it decides all of this, and a client none of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from terret.base.errors import RunError, TerretError

if TYPE_CHECKING:
    from terret.runs.request import RunRequest


@dataclass(frozen=True, kw_only=True)
class Service:
    folder: Path
    harness: Path | None = None
    source_root: Path | None = None
    """Without one, a skill that has a source fails its content lock."""
    model: str | None = None
    deployment: str | None = None

    @classmethod
    def for_command(
        cls, harness: Path | None, source_root: Path | None, model: str | None, deployment: str | None = None
    ) -> "Service":
        """Works in the current folder, and finds sources beside the harness. Refuses one that does not compile."""
        folder = Path.cwd()
        if harness is None:
            if source_root:
                raise TerretError("usage", "--source-root needs a harness.", "Add --harness FILE.")
            return cls(folder=folder, model=model)
        if source_root and not source_root.is_dir():
            advice = "Give the folder that the harness's `source` paths start from."
            raise TerretError("not-found", f"There is no folder {source_root}.", advice)
        from terret.language.revision import compile_bundle

        try:
            compile_bundle(harness)
        except RunError as error:
            raise TerretError("bad-harness", error.message, error.next) from None
        source_root = folder / (source_root or harness.parent)
        return cls(folder=folder, harness=folder / harness, source_root=source_root, model=model, deployment=deployment)

    def request(self, prompt: str) -> "RunRequest":
        from terret.runs.request import RunRequest

        if self.harness and self.source_root is None:
            from terret.language.revision import resolve_harness

            # The pipeline would look beside the harness file, where an embedder never said that it may read.
            resolve_harness(self.harness, deployment=self.deployment, source_root=None)
        return RunRequest(
            prompt=prompt,
            folder=self.folder,
            model=self.model,
            harness=self.harness,
            deployment=self.deployment,
            source_root=self.source_root,
            inherits=False,
        )
