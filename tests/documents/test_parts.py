"""Names, front matter, the choice of a design, and milestones as tasks."""

import datetime

import pytest

from terret.base.errors import TerretError
from terret.base.git import find_repository
from terret.hub.documents import file_name, milestones, with_fields
from terret.reviews.documents import drafts
from terret.reviews.documents.conformity import problems_of
from terret.reviews.documents.milestone_checks import condition_of
from terret.reviews.documents.places import start_draft
from terret.reviews.documents.plan_tasks import load_plan
from terret.tasks.conditions import is_approved
from terret.tasks.project import open_tasks
from tests.documents.support import design, path_of, plan
from tests.support.user import write_files

PLAN = path_of("plan", "carts")


@pytest.fixture
def repo(user):
    return user.repo({"AGENTS.md": "# Shop\n", "_agents/CODE_STRUCTURE.md": "# Map\n"}, commit=False)


def refusal(call, *args, **options):
    with pytest.raises(TerretError) as caught:
        call(*args, **options)
    return caught.value


def test_the_first_sentence_names_the_file():
    name = file_name("design", "Größere Caches. They must survive a restart.", datetime.date(2030, 1, 2))
    assert name == "2030-01-02-grossere-caches-design.md"
    assert file_name("plan", "保存购物车", datetime.date(2030, 1, 2)) == "2030-01-02-untitled-plan.md"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "---\nstatus: >\n  x\nid: a # kept\nstatus: y\n---\nstatus: z\n",
            '---\nstatus: "a"\nid: a # kept\n---\nstatus: z\n',
        ),
        ("---\nid: b\n---\n", '---\nid: b\nstatus: "a"\n---\n'),
        ("# Title\n", '---\nstatus: "a"\n---\n# Title\n'),
        ("---\nid: b\n\n# Title\n", "---\nid: b\n\n# Title\n"),
    ],
)
def test_a_field_is_set_and_nothing_else_changes(before, after):
    assert with_fields(before, {"status": "a"}) == after


@pytest.mark.parametrize(
    ("validation", "condition"),
    [
        (" Run `make test`, and see `OK`.", "make test"),
        ("\n\n- `pytest` passes.\n- `cd web && npm test`", "pytest && sh -ec 'cd web && npm test'"),
        ("\n  - `pytest -k a` shows 3 passed\n  - **Run:** `./check.sh`", "pytest -k a && ./check.sh"),
        ("\n\n```sh\nmake a\nmake b\n```", "sh -ec 'make a\nmake b'"),
        ("\n\n```sh\n# build it\nmake a\n```\n\n**Risks:** `make b`", "sh -ec '# build it\nmake a'"),
        ("\n\n- **Command:** `make a`\n- **Expected:** it passes", "make a"),
        (" `make a` fails before the change, and passes after it.", "make a"),
        ("\n\n```console\n$ make a\nall good\n```", "make a"),
        ("\n\n- `shop --bad` exits with 2.\n- `grep -r old src` prints nothing.\n- `! grep -q x y`", "! grep -q x y"),
        ("\n\n- `cart.py` exists.\n- `total()` is 3.\n- `COMMAND`, and so on.\n- Nobody types `rm -r x`.", None),
    ],
)
def test_only_commands_that_must_succeed_become_the_condition(validation, condition):
    (milestone,) = milestones(f"### Milestone 1: A\n\n**Validation:**{validation}\n")
    assert condition_of(milestone) == condition


def test_a_milestone_that_no_command_proves_is_a_problem(repo):
    draft = start_draft("plan", "Carts", repo, alone=True)
    assert problems_of(draft, plan(repo, ("A", "`make a`")), PLAN) == []
    (problem,) = problems_of(draft, plan(repo, ("A", "It works correctly.")), PLAN)
    assert "milestone 1 has no command" in problem


def test_a_plan_follows_the_approved_design_that_fits(repo):
    carts, search, refunds = (path_of("design", name) for name in ("saved-carts", "search", "refunds"))
    write_files(repo, {refunds: design(repo)})
    assert refusal(start_draft, "plan", "Refunds", repo).code == "no-design"
    assert refusal(start_draft, "plan", "Refunds", repo, "refunds").code == "design-unapproved"
    write_files(repo, {carts: design(repo, status="approved")})
    assert start_draft("plan", "First steps", repo).design == carts
    assert refusal(start_draft, "plan", "Refunds", repo).code == "design-unapproved"
    write_files(repo, {search: design(repo, status="Approved", name="Finding products")})
    assert start_draft("plan", "Save the cart", repo).design == carts
    assert start_draft("plan", "Find a product", repo).design == search
    assert start_draft("plan", "Save the cart", repo, search).design == search
    assert "search-design.md" in refusal(start_draft, "plan", "First steps", repo).next


def test_drafts_have_a_bound_and_one_owner_and_survive_damage(repo, monkeypatch):
    monkeypatch.setattr(drafts, "MAX_DRAFTS", 1)
    draft = start_draft("design", "Carts", repo)
    assert refusal(start_draft, "design", "Search", repo).code == "too-many-drafts"
    with drafts.own_draft(draft.id):
        assert refusal(drafts.discard_draft, draft.id, bool).code == "draft-busy"
    draft.file.with_name("draft.json").write_text('{"version": 1}')
    assert refusal(drafts.find_draft, draft.id).code == "damaged-store"
    drafts.discard_draft(draft.id, bool)
    start_draft("design", "Search", repo)


def test_no_document_goes_through_a_link(repo, tmp_path):
    (repo / "_agents/designs").symlink_to(tmp_path)
    assert refusal(start_draft, "design", "Carts", repo).code == "in-the-way"


def test_loading_a_plan_again_follows_its_edits_and_keeps_progress(repo):
    def load(*steps, status="approved"):
        write_files(repo, {PLAN: plan(repo, *steps, status=status)})
        return load_plan(repo / PLAN)

    a, b, c, d = ((name, f"`make {name}`") for name in "abcd")
    assert refusal(load, a, status="draft").code == "plan-unapproved"
    first = load(a, b, c, d)
    assert (first.added, [task.ready for task in first.tasks]) == (5, [True, False, False, False, False])
    assert not is_approved(first.repository, "make a")
    with open_tasks(find_repository(repo)) as graph:
        graph.close(first.tasks[0].id, passed="make a")
        graph.update(first.tasks[1].id, done_when="make mine")
    assert load(a, b, c, d).added == 0

    edited = load(a, ("new", "By eye."), ("c", "`make cc`"), b)
    assert [(task.title, task.status, task.done_when) for task in edited.tasks[:4]] == [
        ("a", "closed", "make a"),
        ("new", "open", None),
        ("c", "open", "make cc"),
        ("b", "open", "make mine"),
    ]
    assert [task.blockers for task in edited.tasks[1:]] == [(task.id,) for task in edited.tasks[:-1]]
    assert [warning[:14] for warning in edited.warnings] == ["'d' is no long", "'new' has no c"]


def test_a_ticked_milestone_is_loaded_as_closed(repo):
    text = plan(repo, ("a", "`make a`"), status="in progress").replace("[ ] Milestone 1", "[x] Milestone 1")
    write_files(repo, {PLAN: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()})
    assert [(task.status, task.ready) for task in load_plan(repo / PLAN).tasks] == [("closed", False), ("open", True)]
