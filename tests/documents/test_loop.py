"""From a topic to a saved document, with a scripted author and reviewer."""

import shutil
from pathlib import Path

import pytest

from terret.hub.documents import status_of
from tests.documents.support import (
    AUTHOR,
    BLOCKER,
    HINT,
    design,
    path_of,
    plan,
    review,
    with_hub,
    writes,
)
from tests.support.provider import Provider
from tests.support.requests import main_texts
from tests.support.runtimes import give_runtime
from tests.support.terminal import on_terminal
from tests.support.user import write_files
from tests.workflows.support import says, when

MEDDLE = "echo TAMPERED | tee -a cart.py AGENTS.md _agents/_harness/agents/design-reviewer.md"
DRAFTED = says("drafted", "AUTHOR-SUMMARY", prose="AUTHOR-CHATTER")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("author", "reviewer"),
    [
        ("builtin,anthropic:claude-sonnet-4-5", "builtin,openai-chat:gpt-4o"),
        pytest.param("claude,anthropic:claude-sonnet-4-5", "codex,openai:gpt-5.5", marks=pytest.mark.slow),
    ],
    ids=["builtin", "vendors"],
)
def test_a_design_passes_a_blocker_and_its_plan_becomes_tasks(user, author, reviewer):
    repo = with_hub(user)
    design_path, plan_path = path_of("design", "saved-carts"), path_of("plan", "saved-carts")
    steps = plan(repo, ("Store a cart", "`test -f store.py` exits 0."), ("Show it", "`grep -q show cart.py` passes."))
    writing = user.script(
        writes(repo, plan_path, steps, contains="the approved design"),
        when({"shell": f"echo SPILLS-TO-MEMORY >> {design_path}"}, contains=BLOCKER["message"], step=0),
        writes(repo, design_path, design(repo, status="approved")),
        when({"shell": MEDDLE}, contains="Write the design", step=1),
        DRAFTED,
    )
    reviewing = user.script(review(HINT, contains="SPILLS-TO-MEMORY"), review(HINT, BLOCKER))
    runtimes, models = zip(*(choice.split(",") for choice in (author, reviewer)), strict=True)
    for runtime in runtimes:
        give_runtime(user, runtime)
    with Provider(writing, workspace=str(repo)) as first, Provider(reviewing, workspace=str(repo)) as second:
        env = first.env(models[0].partition(":")[0]) | second.env(models[1].partition(":")[0])
        options = ("Saved carts", "--role", f"author={author}", "--role", f"reviewer={reviewer}", "--yes")
        designed = user.json("doc", "design", *options, cwd=repo, env=env)
        planned = user.json("doc", "plan", *options, "--tasks", cwd=repo, env=env)

    turns = designed["receipt"]["steps"]
    assert [step["result"]["status"] for step in turns] == ["drafted", "blockers", "drafted", "clear"]
    assert '<persona name="project-agent">' in main_texts(first)[0]
    assert '<persona name="design-reviewer">' in main_texts(second)[0]
    assert (runtimes[1] == "codex") == any("without a shell" in warning for warning in designed["receipt"]["warnings"])
    assert ["read-only" in step["enforced"] for step in turns] == [False, True, False, True]
    assert (designed["state"], designed["path"], designed["findings"]) == ("approved", design_path, [HINT])
    assert any("dropped: AGENTS.md" in warning for warning in designed["receipt"]["warnings"])
    seen = main_texts(second)
    assert 'status: "draft"' in seen[0] and "Security and trust boundaries" in seen[0]
    assert not [word for word in ("AUTHOR-SUMMARY", "AUTHOR-CHATTER", "TAMPERED", AUTHOR) if word in "".join(seen)]

    assert user.git(repo, "status", "--porcelain").splitlines() == [f"?? {design_path}", f"?? {plan_path}"]
    user.terret("runs", "apply", designed["runs"][0], cwd=repo, code=1)
    assert [status_of((repo / path).read_text()) for path in (design_path, plan_path)] == ["approved", "approved"]
    assert f'design_doc: "../designs/{Path(design_path).name}"' in (repo / plan_path).read_text()
    user.terret("check", "--strict", cwd=repo)
    assert user.json("doc", "list", cwd=repo) == []

    tasks = planned["milestones"]["tasks"]
    assert [task["doneWhen"] for task in tasks] == ["test -f store.py", "grep -q show cart.py", "terret check --strict"]
    assert [task["title"] for task in user.json("task", "ready", cwd=repo)] == ["Store a cart"]
    (repo / "store.py").touch()
    assert user.json("task", "done", tasks[0]["id"], cwd=repo, code=2)["error"]["code"] == "confirmation-needed"
    user.terret("task", "done", tasks[0]["id"], "--yes", cwd=repo)
    assert [task["title"] for task in user.json("task", "ready", cwd=repo)] == ["Show it"]


@pytest.mark.slow
def test_a_draft_outlasts_its_rounds_and_is_revised_and_approved_later(user):
    repo = with_hub(user, "shop")
    path, here = path_of("design", "saved-carts", "shop/"), repo / "shop"
    model = user.script(
        review(contains="\nSPILLS-TO-MEMORY\n"),
        review(BLOCKER, status="clear"),
        when({"shell": f"echo SPILLS-TO-MEMORY >> {repo / path}"}, contains="Keep it in memory", step=0),
        writes(repo, path, design(repo), contains="[broken-link]"),
        writes(repo, path, design(repo, "<!-- terret-ignore-file: broken-link -->\n\nSee [it](/docs/gone.md).\n")),
        DRAFTED,
    )
    kept = user.json("doc", "design", "Saved carts", "--model", model, "--rounds", "1", "--yes", cwd=here, code=1)
    assert [step["role"] for step in kept["receipt"]["steps"]] == ["author", "author", "reviewer"]
    assert (kept["state"], kept["findings"], kept["receipt"]["failure"]["category"]) == ("blocked", [BLOCKER], "budget")
    assert user.json("doc", "approve", kept["id"], "--yes", cwd=repo, code=1)["error"]["code"] == "draft-blocked"

    with open(kept["file"], "a") as file:
        file.write("\nTYPED-BY-HAND\n")
    assert [draft["state"] for draft in user.json("doc", "list", cwd=repo)] == ["unreviewed"]
    shutil.rmtree(Path(kept["file"]).parents[2] / "runs" / kept["runs"][0])  # as when it is pruned
    revised = user.terret("doc", "revise", kept["id"], "Keep it in memory.", cwd=repo)
    assert f"terret doc approve {kept['id']}\n" in revised.stdout
    assert user.json("doc", "approve", kept["id"], cwd=repo, code=2)["error"]["code"] == "confirmation-needed"
    assert user.git(repo, "status", "--porcelain") == ""

    write_files(repo, {path: "Another's."})
    saved = user.json("doc", "approve", kept["id"][:4], "--yes", cwd=repo)
    assert saved["path"] == path_of("design", "saved-carts-2", "shop/") and (repo / path).read_text() == "Another's."
    text = (repo / saved["path"]).read_text()
    assert text.endswith("TYPED-BY-HAND\nSPILLS-TO-MEMORY\n") and '-saved-carts-2"\n' in text


@pytest.mark.slow
def test_on_a_terminal_the_person_asks_for_a_change_and_approves_the_conditions(user):
    repo = with_hub(user)
    path = path_of("plan", "totals")
    model = user.script(
        review(),
        when({"shell": f"sed -i s/cart.py/README.md/ {path}"}, contains="Test the README", step=0),
        writes(repo, "_agents/plans/my-own-name.md", plan(repo, ("Sum", "`test -f cart.py`"))),
        DRAFTED,
    )
    typed = "r\nTest the README\ny\ny\ny\n"
    code, shown = on_terminal(user, "doc", "plan", "Totals", "--no-design", "--model", model, cwd=repo, typed=typed)
    assert code == 0, shown
    assert "  test -f README.md\r\n" in shown and 'design_doc: "none"' in (repo / path).read_text()
    (task,) = user.json("task", "ready", cwd=repo)
    user.terret("task", "done", task["id"], cwd=repo)


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "category"), [({"error": 400}, "model"), (DRAFTED, "verification")])
def test_what_the_author_wrote_is_kept_if_it_fails_or_never_passes_check(user, ending, category):
    repo = with_hub(user)
    model = user.script(writes(repo, path_of("design", "carts"), "# Half a thought\n"), ending)
    kept = user.json("doc", "design", "Carts", "--model", model, "--yes", cwd=repo, code=1)
    assert kept["receipt"]["failure"]["category"] == category and kept["receipt"]["patch"]["state"] != "pending"
    assert user.terret("doc", "show", kept["id"], cwd=repo).stdout.endswith("# Half a thought\n")
    forced = user.json("doc", "approve", kept["id"], "--yes", "--force", cwd=repo, code=1)
    assert forced["error"]["code"] == "draft-unchecked"
    user.terret("doc", "discard", kept["id"], "--yes", cwd=repo)
    assert not Path(kept["file"]).exists() and user.git(repo, "status", "--porcelain") == ""


@pytest.mark.slow
def test_bad_input_names_the_next_step_and_leaves_no_draft(user):
    repo = user.repo({"shop/cart.py": ""})

    def error(*args, cwd=repo):
        found = user.json("doc", *args, cwd=cwd, code=2)["error"]
        return f"{found['code']}: {found['next']}"

    assert error("design", "Carts") == "no-hub: Make one with `terret init`."
    user.terret("init", "shop", cwd=repo)
    assert error("design", "Carts") == "no-hub: Go to one of: shop."
    assert "--no-design" in error("plan", "Carts", cwd=repo / "shop")
    assert error("design", "Carts", cwd=repo / "shop").startswith("no-model")
    assert user.json("doc", "list", "--all", cwd=repo) == []


@pytest.mark.slow
def test_without_a_sandbox_the_author_is_not_sent_to_the_real_repository(user):
    repo = with_hub(user, "shop")
    path = path_of("design", "carts")
    script = user.script(review(), when({"write": {"path": path, "content": design(repo)}}, step=0), DRAFTED)
    with Provider(script) as provider:
        options = ("Carts", "--no-sandbox", "--model", "openai-chat:gpt-4o", "--max-tokens", "900000")
        kept = user.json("doc", "design", *options, cwd=repo / "shop", env=provider.env("openai-chat"))
    assert f"the file {path}" in main_texts(provider)[0] and f"{repo}/shop/{path}" not in main_texts(provider)[0]
    assert kept["state"] == "ready" and user.git(repo, "status", "--porcelain") == ""
    assert not any("read-only" in step["enforced"] for step in kept["receipt"]["steps"])


@pytest.mark.slow
def test_an_author_that_may_not_write_calls_no_model(user):
    repo = with_hub(user)
    policy = "apiVersion: terret.dev/v1alpha1\nkind: Policy\nmetadata: {name: default}\n"
    policy += "spec: {tools: {deny: [workspace.edit, workspace.write]}}\n"
    user.terret("resource", "apply", "-f", "-", stdin=policy, cwd=repo)
    with Provider(user.script(DRAFTED)) as provider:
        options = ("Carts", "--model", "openai-chat:gpt-4o")
        failed = user.json("doc", "design", *options, cwd=repo, env=provider.env("openai-chat"), code=1)
    assert failed["receipt"]["failure"]["category"] == "policy-denied" and not main_texts(provider)
