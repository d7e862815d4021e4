"""From a manifest or a suite, and the user's choices, to a design whose variants are frozen and admitted."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from terret.base.errors import RunError, TerretError
from terret.base.text import read_text
from terret.experiments.decision import MAX_COST_RATIO
from terret.experiments.files import Files
from terret.experiments.formats import (
    DEFAULT_PAIRS,
    MANIFEST,
    SUITE,
    ManifestFile,
    RuntimeForm,
    VariantForm,
    folder_inside,
    inside,
    read_document,
    relative,
    validate,
)
from terret.experiments.grading import require_sandbox
from terret.experiments.guidance import read_guidance, skill_names
from terret.experiments.runner import Design
from terret.experiments.suite import Suite, grader_paths, load_grader, load_suite, refuse_visible
from terret.experiments.tasks import Limits, Variant, fixture_task
from terret.experiments.trial import preview_trial
from terret.gateway.evidence import Budget
from terret.hub.personas import STANDARD_TOOLS, standard_tool
from terret.language.diagnostics import did_you_mean
from terret.language.revision import Revision, resolve_harness
from terret.runs.stand_in import without_skills
from terret.runtimes.catalogue import BUILTIN

_NEED_THE_NETWORK = ("WebFetch", "WebSearch")


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The command's options. Paths start from `folder`."""

    folder: Path
    runtime: str | None = None
    model: str | None = None
    harness: Path | None = None
    baseline: tuple[str, ...] = ()
    candidate: tuple[str, ...] = ()
    """Each is KEY=VALUE."""
    base: str | None = None
    without: tuple[str, ...] = ()
    pairs: int | None = None
    seed: int | None = None
    timeout: float | None = None
    max_cost_ratio: float = MAX_COST_RATIO
    ceiling: Budget = field(default_factory=Budget)
    on_cluster: bool = False


def load_design(file: Path, choices: Choices) -> Design:
    """Raises TerretError for all that can be known to fail before anything is spent."""
    document = read_document(file)
    version = document.get("schemaVersion") if isinstance(document, dict) else None
    if version == SUITE:
        return suite_design(load_suite(file, choices.folder), choices)
    if version != MANIFEST:
        message = f"{file} is neither a manifest nor a suite: its schemaVersion is {version!r}."
        raise TerretError("bad-manifest", message, f"Set it to {MANIFEST} or {SUITE}.")
    if "runtimeProfiles" in document:
        message = f"{file} sets runtimeProfiles, which only Qoder's runtime has."
        raise TerretError("unsupported-field", message, 'Remove it. A variant may be {"harness", "runtime", "model"}.')
    return _manifest_design(file, validate(ManifestFile, document, file), choices)


def suite_design(suite: Suite, choices: Choices) -> Design:
    """With no other difference named, the baseline has the agent files of the last commit."""
    harness = choices.harness and (choices.folder / choices.harness).absolute()
    baseline, candidate = _variants(VariantForm(), VariantForm(), harness, choices)
    base = choices.base or (None if choices.without or choices.baseline or choices.candidate else "HEAD")
    if suite.repository:
        now = read_guidance(suite.repository, None, suite.private)
        before = read_guidance(suite.repository, base, suite.private) if base else now
        baseline, candidate = replace(baseline, guidance=before), replace(candidate, guidance=now)
    elif choices.base:
        raise TerretError("not-a-repository", "--base needs a git repository.", "Go to your project's folder.")
    design = Design(suite.tasks, baseline, candidate, max(DEFAULT_PAIRS, len(suite.tasks)))
    return _finish(replace(design, limits=Limits(timeout=suite.timeout)), choices)


def axes(design: Design) -> list[str]:
    """Those of harness, runtime and model in which the variants differ."""
    before, after = design.baseline.identity(), design.candidate.identity()
    differing = {key if key in ("runtime", "model") else "harness" for key in before if before[key] != after[key]}
    return [axis for axis in ("harness", "runtime", "model") if axis in differing]


def changed_agent_files(design: Design) -> list[str]:
    before, after = design.baseline.guidance or {}, design.candidate.guidance or {}
    return sorted(path for path in {*before, *after} if before.get(path) != after.get(path))


def _manifest_design(file: Path, form: ManifestFile, choices: Choices) -> Design:
    if choices.base or choices.harness:
        message = "--base and --harness are for a suite. A manifest names its own harness."
        raise TerretError("usage", message, "Leave them out.")
    fixture = folder_inside(file, form.task.fixture, "task.fixture")
    harness = inside(file, form.harness, "harness") if form.harness else None
    refuse_visible([file.resolve(), *grader_paths(form.task.grader, file)], [fixture])
    if not (prompt := read_text(inside(file, form.task.prompt, "task.prompt"))).strip():
        raise TerretError("empty-prompt", f"task.prompt: {form.task.prompt} is empty.", "Write the task into it.")
    expected = tuple(relative(path, "task.expectedFiles") for path in form.task.expected_files)
    task = fixture_task(fixture.name, prompt, fixture, load_grader(form.task.grader, file), expected)

    def variant(written: str | VariantForm) -> VariantForm:
        own = VariantForm(harness=written) if isinstance(written, str) else written
        model = _with_whole_path(own.model or (None if choices.model else form.runtime.model), file)
        return own.model_copy(
            update={"model": model, "runtime": own.runtime or (None if choices.runtime else form.runtime.host)}
        )

    second = variant(form.variants.candidate)
    baseline, candidate = _variants(
        second if choices.without else variant(form.variants.baseline), second, harness, choices
    )
    runtime = form.runtime
    timeout = runtime.timeout_ms / 1000 if runtime.timeout_ms else None
    limits = Limits(timeout=timeout, tools=_tools(runtime), max_turns=runtime.max_turns)
    design = _finish(Design((task,), baseline, candidate, form.trials.count, form.trials.seed, limits), choices)
    further = [tool for tool in runtime.disallowed_tools if not standard_tool(tool) and tool not in _NEED_THE_NETWORK]
    vendors = sorted({str(each.runtime) for each in design.variants.values()} - {BUILTIN})
    if further and vendors:
        warning = f"disallowedTools: Terret cannot take {', '.join(further)} away from {' or '.join(vendors)}."
        return replace(design, warnings=(*design.warnings, warning))
    return design


def _with_whole_path(model: str | None, manifest: Path) -> str | None:
    if model and model.startswith("script:"):
        return f"script:{inside(manifest, model.removeprefix('script:'), 'model')}"
    return model


def _tools(runtime: RuntimeForm) -> tuple[str, ...] | None:
    refused = [f"tools: {tool}" for tool in runtime.tools or () if "(" in tool or not standard_tool(tool)]
    refused += [f"disallowedTools: {tool}" for tool in runtime.disallowed_tools if "(" in tool]
    if refused:
        advice = "Name whole tools, of Read, Glob, Grep, Edit, Write and Bash."
        raise TerretError("unsupported-field", f"Terret cannot honour runtime.{refused[0]}.", advice)
    granted = set(STANDARD_TOOLS if runtime.tools is None else map(standard_tool, runtime.tools))
    granted -= set(map(standard_tool, runtime.disallowed_tools))
    return None if len(granted) == len(STANDARD_TOOLS) else tuple(tool for tool in STANDARD_TOOLS if tool in granted)


def _variants(first: VariantForm, second: VariantForm, harness: Path | None, choices: Choices) -> list[Variant]:
    """Both are locked against the harness file's folder here, before any trial."""
    variants = []
    for flag, written, settings in (("baseline", first, choices.baseline), ("candidate", second, choices.candidate)):
        typed = validate(VariantForm, dict(setting.partition("=")[::2] for setting in settings), f"--{flag} KEY=VALUE")
        form = written.model_copy(update=typed.model_dump(exclude_none=True))
        if (model := form.model or choices.model) and model.startswith("script:"):
            model = f"script:{choices.folder / os.path.expanduser(model.removeprefix('script:'))}"
        revision = _revision(harness, form)
        variants.append(
            Variant(runtime=form.runtime or choices.runtime, model=model, harness=harness, revision=revision)
        )
    return variants


def _revision(harness: Path | None, form: VariantForm) -> Revision | None:
    if harness is None:
        if name := form.harness or form.deployment:
            advice = "Give a manifest the key `harness`, or a suite --harness FILE."
            raise TerretError("usage", f"A variant names `{name}`, but there is no harness file.", advice)
        return None
    try:
        return resolve_harness(harness, harness=form.harness, deployment=form.deployment, source_root=harness.parent)
    except RunError as error:
        advice = error.next.replace("with --deployment", "with the variant's key `deployment`")
        raise TerretError(error.code, error.message, advice) from None


def _finish(design: Design, choices: Choices) -> Design:
    design = replace(
        design,
        baseline=_ablated(design, choices.without) if choices.without else design.baseline,
        pairs=choices.pairs or design.pairs,
        seed=design.seed if choices.seed is None else choices.seed,
        limits=replace(design.limits, timeout=choices.timeout or design.limits.timeout),
        max_cost_ratio=choices.max_cost_ratio,
        on_cluster=choices.on_cluster,
    )
    if design.on_cluster:
        require_sandbox()
    baseline, candidate = (_admitted(design, variant, choices.ceiling) for variant in design.variants.values())
    design = replace(design, baseline=baseline, candidate=candidate)
    if not axes(design):
        raise TerretError(
            "nothing-to-compare",
            "The baseline and the candidate are the same.",
            "Name a difference: --without SKILL, --candidate model=MODEL or, for a suite, --base REV with the commit "
            "before your change to AGENTS.md or a skill.",
        )
    return design


def _ablated(design: Design, names: tuple[str, ...]) -> Variant:
    variant, task = design.baseline, design.tasks[0]
    revision, files = variant.revision, _all_files(design)
    in_harness = {skill.name: skill.source for skill in revision.skills} if revision else {}
    known = sorted({*in_harness, *skill_names(files, task.root)})
    names = tuple(os.path.normpath(name) for name in names)
    if unknown := next((name for name in names if name not in known and name not in files), None):
        message = f"There is no skill or agent file `{unknown}` to leave out.{did_you_mean(unknown, known)}"
        advice = f"Choose from: {', '.join(known)}." if known else "Name a file from the top, such as AGENTS.md."
        raise TerretError("unknown-skill", message, advice)
    if revision:
        revision = without_skills(revision, names)
    # A harness may know a skill by another name than its folder's, under which the repository would still offer it.
    folders = (Path(source).name for name in names if (source := in_harness.get(name)))
    return replace(variant, revision=revision, without=tuple(dict.fromkeys([*names, *filter(None, folders)])))


def _all_files(design: Design) -> Files:
    files = dict(design.baseline.guidance or {})
    for task in design.tasks:
        files |= {} if isinstance(task.start, str) else task.start
    return files


def _admitted(design: Design, variant: Variant, ceiling: Budget) -> Variant:
    """Fixes the runtime and the model, so that a changed default cannot enter a comparison halfway."""
    if variant.runtime == "qoder":
        message = "runtime.host is qoder, which is not one of Terret's runtimes."
        raise TerretError("unsupported-field", message, "Override it: --runtime builtin --model PROVIDER:NAME.")
    limits = replace(design.limits, max_cost=ceiling.max_cost, max_tokens=ceiling.max_tokens)
    preview = preview_trial(design.tasks[0], variant, limits, design.on_cluster)
    if failure := preview["failure"]:
        raise TerretError(failure["category"], failure["message"], failure["next"])
    if limits.max_turns and preview["accounting"] and preview["accounting"]["state"] != "metered":
        message = "runtime.maxTurns cannot be honoured on a subscription, whose requests Terret does not see."
        raise TerretError("unsupported-field", message, "Remove it, or use a provider's key.")
    return replace(variant, runtime=preview["resolved"]["runtime"], model=preview["resolved"]["model"])
