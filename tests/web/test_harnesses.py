import pytest
import yaml

from tests.adapters.support import describe, listed
from tests.adapters.test_own_runtime import AGENT, describe_small
from tests.sessions.support import apply
from tests.support.browser import expect, visit

IMAGE = "registry.example/adapter@sha256:" + "a" * 64


def test_the_inventory_gives_the_commands_facts_and_what_each_policy_says(user, start_studio):
    repo, limits = user.repo(), {"limits": {"cpu": "2"}}
    apply(
        user,
        repo,
        ("AgentRuntime", "boxed", {"image": IMAGE, "resources": limits}),
        ("AgentRuntime", "mine", {"command": ["true"]}),
        ("Policy", "strict", {"runtimes": [{"name": "boxed"}], "images": ["other.example/"]}),
        ("Policy", "pinned", {"runtimes": [{"name": "mine", "digests": ["sha256:" + "b" * 64]}]}),
    )
    studio = start_studio(cwd=repo)
    found = {runtime["name"]: runtime for runtime in studio.get("/runtimes")}

    assert listed(user, "mine").items() <= found["mine"].items()
    assert [name for name, runtime in found.items() if runtime["approvable"]] == ["mine"]
    assert (found["codex"]["ready"], found["codex"]["next"]) == (False, "Run `terret runtime add codex`.")
    assert found["boxed"]["resources"] == limits and "needs a cluster" in found["boxed"]["problem"]
    assert {name: [policy["reason"] for policy in found[name]["policies"]] for name in ("boxed", "mine")} == {
        "boxed": [None, "It does not permit this image.", "It does not list this runtime."],
        "mine": [None, "It does not list this runtime.", "It does not list this digest."],
    }
    default, strict, _ = studio.get("/policies")
    assert not default["stored"] and yaml.safe_load(default["yaml"])["spec"] == default["spec"]
    assert strict["yaml"] == studio.get("/manifests/Policy/strict")["yaml"]
    assert yaml.safe_load(studio.get("/runtimes/mine")["yaml"])["spec"]["command"] == ["true"]

    for path in ("/runtimes/nope", "/runtimes/%C3%A9%00", "/manifests/Policy/nope", "/manifests/Nope/strict"):
        assert studio.get(path, status=404)["error"]["next"]
    studio.post("/runtimes/mine/approve", {"force": True}, status=400)
    for name, code in {"mine": "digest-changed", "codex": "runtime-not-ready", "boxed": "runtime-not-ready"}.items():
        body = {"digest": "sha256:" + "a" * 64, "force": True}
        assert studio.post(f"/runtimes/{name}/approve", body, status=409)["error"]["code"] == code
    assert [runtime["name"] for runtime in studio.get("/runtimes") if runtime["ready"]] == ["builtin"]


@pytest.mark.slow
def test_approval_needs_the_checks_a_gesture_and_the_digest_that_was_shown(user, start_studio, page):
    folder = describe_small(user)
    visit(page, start_studio(), "/harnesses")
    page.watch.allow("status of 409")
    expect(page.get_by_text("terret runtime add codex")).to_be_visible()
    card, dialog = page.get_by_role("group", name="small"), page.get_by_role("dialog")
    approve = dialog.get_by_role("button", name="Approve", exact=True)

    card.get_by_role("button", name="Review and approve").click()
    expect(dialog).to_contain_text(listed(user, "small")["digest"])
    expect(dialog).to_contain_text("SMALL_KEY={{token}}")
    expect(approve).to_be_disabled()
    dialog.get_by_role("button", name="Run checks").click()
    expect(approve).to_be_enabled(timeout=120_000)
    approve.dispatch_event("click")
    assert listed(user, "small")["state"] == "not-approved"

    (folder / "agent.py").write_text(AGENT + "# changed\n")
    approve.click()
    expect(dialog).to_contain_text("changed after it was shown")
    assert listed(user, "small")["state"] == "not-approved"

    (folder / "agent.py").write_text(AGENT)
    approve.click()
    expect(card.get_by_text("Ready", exact=True)).to_be_visible()
    expect(card).to_be_focused()
    assert (listed(user, "small")["state"], listed(user, "small")["conformance"]) == ("ready", "conformant")
    page.get_by_role("tab", name="Policies").click()
    expect(page.get_by_text("Permits builtin, small.")).to_be_visible()


@pytest.mark.slow
def test_a_runtime_that_fails_the_checks_is_approved_only_by_force(user, start_studio, page):
    describe(user, "mute", {}, command=["true"])
    studio = start_studio()
    digest = studio.get("/runtimes/mute")["digest"]
    assert studio.post("/runtimes/mute/approve", {"digest": digest}, status=409)["error"]["code"] == "non-conformant"

    visit(page, studio, "/harnesses?runtime=mute")
    page.get_by_role("button", name="Review and approve").click()
    approve = page.get_by_role("button", name="Approve", exact=True)
    expect(approve).to_be_disabled()
    page.get_by_label("although it has not passed").check()
    approve.click()
    expect(page.get_by_role("dialog")).to_be_hidden(timeout=120_000)
    assert (listed(user, "mute")["state"], listed(user, "mute")["conformance"]) == ("ready", "non-conformant")


@pytest.mark.slow
def test_a_session_is_stopped_and_resumed_from_the_inventory(user, start_studio, page):
    repo = user.repo()
    models = {"coder": user.steps(), "keyless": "anthropic:claude-sonnet-4-5"}
    apply(user, repo, *(("Agent", name, {"runtimeRef": "builtin", "model": model}) for name, model in models.items()))
    visit(page, start_studio(cwd=repo), "/harnesses?tab=sessions")
    row = page.get_by_role("row").filter(has_text="coder-chat")
    expect(row).to_contain_text("Connected", timeout=120_000)
    expect(page.get_by_role("row").filter(has_text="keyless-chat")).to_contain_text("needs a key")
    expect(row.get_by_role("button", name="Stop")).to_be_in_viewport(ratio=1)
    row.get_by_role("button", name="Stop").click()
    expect(row).to_contain_text("Stopped", timeout=120_000)
    row.get_by_role("button", name="YAML").click()
    expect(page.get_by_role("dialog")).to_contain_text("desiredState: stopped")
    page.keyboard.press("Escape")
    row.get_by_role("button", name="Resume").click()
    expect(row).to_contain_text("Connected", timeout=120_000)
