"""Asking an agent for a change, and taking from its work only what it was allowed to change."""

from dataclasses import dataclass, field
from pathlib import Path

from terret.base.fences import fence
from terret.base.files import crosses_link
from terret.experiments.files import File, Files, read_files
from terret.experiments.grading import Grade, Submission
from terret.experiments.improve.journal import Log
from terret.experiments.improve.spec import Spec

_ROUNDS_RECALLED = 10


@dataclass
class Proposal:
    """It stands in a grader's place, to read the agent's files while they exist."""

    spec: Spec
    frozen: Files
    version: dict[str, File]
    """The incumbent's files, and after the run the candidate's."""
    changed: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)

    def identity(self) -> object:
        return self.spec.identity()

    def grade(self, submission: Submission) -> Grade:
        folders = {parent.as_posix() for path in self.frozen for parent in Path(path).parents}
        with submission.bench() as bench:
            for path in submission.changed_files:
                in_the_way = path in folders or any(str(parent) in self.frozen for parent in Path(path).parents)
                if not self.spec.may_change(path) or in_the_way or crosses_link(bench.files, path):
                    self.ignored.append(path)
                    continue
                self.changed.append(path)
                self.version.pop(path, None)
                self.version |= read_files(bench.files, [path] if (bench.files / path).is_file() else [])
        return Grade(0)


def prompt_for(spec: Spec, log: Log) -> str:
    form = spec.form
    source = f"the last line that `{form.score.command}` prints" if form.score.command else "a suite of agent runs"
    earlier = [
        f"Round {each['number']}: {each['outcome']}. {each['summary'][:500]}\n{each['detail'][:700]}".rstrip()
        for each in log["rounds"][-_ROUNDS_RECALLED:]
    ]
    parts = [
        form.goal.strip(),
        f"This is round {len(log['rounds']) + 1} of {form.rounds}. The score is {source}, and "
        f"{form.score.better or 'higher'} is better. It is now {log['best']:g}. Make one change that improves it, and "
        "end by saying in a sentence or two what you changed.",
        f"You may change only: {', '.join(spec.allow)}. The checks are frozen, and all other changes are dropped "
        "before they run. A change is kept only if it wins again on fresh trials.",
        form.must_pass and f"This must still pass: {form.must_pass}",
        fence(log["bestOutput"], "what the check last printed"),
        earlier
        and fence("\n\n".join(earlier), "the earlier rounds, of which only those marked kept are in your files"),
    ]
    return "\n\n".join(part for part in parts if isinstance(part, str))
