"""The runner and the verdict, with a function in the place of each trial."""

import threading
from dataclasses import asdict, replace
from types import SimpleNamespace

import pytest

from terret import TerretError
from terret.backends import support
from terret.base.errors import RunError
from terret.base.records import write_record
from terret.experiments import designs, runner
from terret.experiments.command_grader import CommandGrader
from terret.experiments.compare import run_comparison
from terret.experiments.tasks import Task, Variant
from terret.experiments.trial import RECORD, Trial, _failed
from terret.gateway.evidence import Evidence
from terret.language.revision import resolve_harness
from terret.runs.outcome import Outcome, failure_of
from terret.runs.record import KILLED
from terret.runs.watch import CancelledRunError
from tests.support.comparing import SKILL, write_manifest
from tests.support.user import write_files


@pytest.fixture
def compare(user, monkeypatch):
    monkeypatch.setenv("TERRET_HOME", str(user.terret_home))
    task = Task(id="t", prompt="-", root=user.home, start={}, grader=CommandGrader("true"))
    design = runner.Design((task,), Variant(model="baseline"), Variant(model="candidate"))

    def compare(score, cancel=None, **changes):
        """`score` is given the pair's number and the side."""

        def run_trial(_task, variant, folder, *_):
            points = score(int(folder.name[:3]), variant.model)
            trial = Trial(score=points, error="model: down" if points is None else None, cost_usd=1)
            folder.mkdir(parents=True, exist_ok=True)
            write_record(folder / RECORD, 1, asdict(trial))
            return trial

        monkeypatch.setattr(runner, "run_trial", run_trial)
        return run_comparison(replace(design, **changes), user.folder / "out", cancel or threading.Event(), print)

    return compare


def sweep(_number, side):
    return 100 * (side == "candidate")


def test_stopping_while_ahead_decides_nothing_and_nor_may_pairs_be_added(compare):
    cancel = threading.Event()
    verdict = compare(lambda number, side: (number == 9 and cancel.set()) or sweep(number, side), cancel)
    assert (verdict["status"], verdict["wins"], verdict["morePairs"]) == ("insufficient_evidence", 8, 12)
    for pairs in (8, 30):
        with pytest.raises(TerretError, match="What changed: pairs"):
            compare(sweep, pairs=pairs)
    assert compare(lambda number, side: sweep(number, side) if number > 8 else 50)["wins"] == 20


def test_trials_that_can_never_be_graded_do_not_block_a_resume(compare):
    def score(number, side):
        return None if number in (1, 3, 5, 7) else sweep(number, side)

    cancel = threading.Event()
    compare(lambda number, side: (number == 9 and cancel.set()) or score(number, side), cancel)
    for _ in range(2):
        verdict = compare(score)
        assert (verdict["complete"], verdict["status"], verdict["wins"]) == (True, "accept", 16)


def test_an_outage_stops_it_and_is_still_told_of_after_the_resume(compare):
    verdict = compare(lambda *_: None)
    assert (verdict["complete"], verdict["status"], len(verdict["trials"])) == (False, "infrastructure_error", 6)
    compare(sweep)
    verdict = compare(sweep)
    assert (verdict["status"], verdict["infrastructureErrors"]) == ("accept", 0)
    assert [variant["retriedErrors"] for variant in verdict["variants"].values()] == [3, 3]
    assert "3 of the candidate's" in verdict["warnings"][0]


@pytest.mark.parametrize(("points", "said"), [(0, "grader works"), (100, "harder tasks")])
def test_tasks_that_cannot_tell_the_variants_apart_say_nothing_of_the_candidate(compare, points, said):
    verdict = compare(lambda *_: points)
    assert (verdict["status"], verdict["morePairs"]) == ("insufficient_evidence", None)
    assert said in verdict["reason"]


def test_an_installed_skill_that_drifts_stops_it_and_spoils_no_trial(user, compare):
    write_files(user.folder, {"source/password/SKILL.md": SKILL})
    user.terret("skill", "add", "--global", user.folder / "source/password")
    user.terret("skill", "trust", "--global", "password", "--yes")
    (file,) = user.terret_home.glob("skills/global/.agents/skills/password/SKILL.md")

    def score(number, side):
        return sweep(number, side) if number < 3 else file.write_text(f"{SKILL}More.\n") and 50

    with pytest.raises(TerretError, match="password") as refusal:
        compare(score)
    assert refusal.value.code == "skill-drift"
    with pytest.raises(TerretError, match="installedSkills"):
        compare(sweep)
    file.write_text(SKILL)
    assert compare(sweep)["effect"] == 100


def test_a_harnesss_skill_that_drifts_stops_it(user, compare):
    harness = write_manifest(user.folder / "experiment").parent / "team/nested/team.harness"
    revision = resolve_harness(harness, harness="informed", deployment=None, source_root=harness.parent)
    with pytest.raises(TerretError, match=r"stopped.*SKILL\.md"):
        compare(
            lambda *_: (harness.parent / "skills/password/SKILL.md").write_text(f"{SKILL}More.\n") and 0,
            candidate=Variant(harness=harness, revision=revision),
        )


@pytest.mark.parametrize(("last_error", "score"), [(None, 0), (RunError("model", "It answered 503.", ""), None)])
def test_a_timeout_is_no_loss_while_the_provider_is_failing(last_error, score):
    outcome = Outcome(interruption=RunError("timeout", "Too slow.", ""), evidence=Evidence(last_error=last_error))
    error = failure_of(SimpleNamespace(resolution=None, ready=None), outcome, "")
    receipt = {"failure": {"category": error.category, "message": error.message}, "usage": {}}
    assert _failed(receipt, acted=True).score == score


@pytest.mark.parametrize("message", [KILLED, CancelledRunError().message])
def test_a_trial_that_the_cluster_ended_is_no_loss(message):
    assert _failed({"failure": {"category": "timeout", "message": message}, "usage": {}}, acted=True).score is None


def test_no_trial_goes_to_a_cluster_unless_it_can_be_graded_here(user, monkeypatch):
    manifest = write_manifest(user.folder / "experiment")
    monkeypatch.setattr(support, "_try", lambda _: "not permitted")
    monkeypatch.setenv("KUBECONFIG", str(user.folder / "none"))
    choices = designs.Choices(folder=manifest.parent, on_cluster=True)
    with pytest.raises(TerretError, match=r"graded on this machine.*not permitted"):
        designs.load_design(manifest, choices)


def test_a_better_candidate_that_costs_too_much_needs_more_work(compare):
    assert compare(sweep, max_cost_ratio=0.9)["status"] == "need_more_work"


def test_the_repeats_in_a_suite_count_once(user, compare):
    tasks = tuple(Task(id=id, prompt="-", root=user.home, start={}, grader=CommandGrader("true")) for id in "abc")
    verdict = compare(sweep, tasks=tasks)
    assert (verdict["status"], verdict["pairs"], verdict["clusters"]) == ("insufficient_evidence", 20, 3)
