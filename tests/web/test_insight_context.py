import pytest

from tests.support.provider import Provider

RULES = "Keep every function short.\n" * 20
FILES = {
    "AGENTS.md": RULES,
    "app.py": "def upload():\n    pass\n",
    ".gitignore": ".agents/skills/private/\n",
    ".agents/skills/notes/SKILL.md": "---\nname: notes\ndescription: Writes notes.\n---\n" + "x" * 700,
    ".agents/skills/private/SKILL.md": "---\nname: private\ndescription: Never in a run's copy.\n---\nText.\n",
    ".agents/skills/mute/SKILL.md": "---\nname: mute\n---\nText.\n",
    "_agents/contexts/own/context.yaml": "version: 1\ndescription: Ours.\n"
    "output:\n  - {collector: mark, command: touch ran}\n",
    "team.harness": 'language 0.3\nskill style { description "Write plainly." }\nworkflow solo { session coder }\n'
    "harness team { workflow solo agent coder { use skill style } }\n",
}
TWO_ROLES = """language 0.3
skill style { description "Write plainly." }
skill strict { description "Doubt every line." }
workflow pair { state-machine entry coder on coder.done -> checker stop when checker.approved }
harness team {
  workflow pair
  agent coder { outcomes { done } use skill style }
  agent checker { outcomes { approved } use skill style use skill strict }
}
"""


def test_looking_runs_no_command_and_counts_no_use(user, start_studio):
    repo = user.repo(FILES)
    studio = start_studio(cwd=repo)
    page = studio.get("/contexts")
    sources = {source["source"]: source for source in page["overhead"]["sources"]}
    assert set(sources) == {"Terret's instructions", "AGENTS.md", "notes"}
    assert (sources["AGENTS.md"]["estimatedTokens"], sources["notes"]["estimatedTokensOnUse"]) == (154, 200)
    assert "mute has no description" in page["warnings"][0]

    assert studio.get("/contexts/own", status=409)["error"]["code"] == "approval-needed"
    user.terret("approve", "_agents/contexts/own", "--yes", cwd=repo)
    assert studio.get("/contexts/own", status=409)["error"]["code"] == "runs-a-command"
    assert studio.get("/contexts/implementation-context", status=400)["error"]["code"] == "missing-input"
    studio.get("/contexts/%2E%2E", status=404)
    bundle = studio.get("/contexts/implementation-context?query=upload")
    assert studio.get("/contexts")["usage"] == [] and not (repo / "ran").exists()

    assert bundle == user.json("context", "implementation-context", "--query", "upload", cwd=repo)
    (usage,) = studio.get("/contexts")["usage"]
    assert (usage["uses"], usage["estimatedTokens"]) == (1, bundle["estimatedTokens"])
    (repo / ".terret/context/uses.sqlite").write_text("not a database" * 100)
    page = studio.get("/contexts")
    assert page["usage"] is None and page["contexts"] and len(page["warnings"]) == 2


@pytest.mark.slow
def test_the_overhead_is_what_a_run_sends(user, start_studio):
    repo = user.repo(FILES)
    studio = start_studio("--harness", "team.harness", cwd=repo)
    sources = studio.get("/contexts")["overhead"]["sources"]
    with Provider() as provider:
        options = ["--model", "openai-chat:small", "--harness", "team.harness"]
        receipt = user.json("run", "Say hello", *options, cwd=repo, env=provider.env("openai-chat"))
    skills = {source["source"] for source in sources if source["kind"].startswith("skill")}
    assert skills == {skill["name"] for skill in receipt["observed"]["skills"]} == {"style", "notes"}
    prompt = provider.requests[0].body["messages"][0]["content"]
    added = prompt[prompt.index("Nobody can answer") : prompt.index("Writes notes.") + len("Writes notes.")]
    # Only the line breaks between the parts belong to no source.
    assert 0 <= len(added.encode()) - sum(source["bytes"] for source in sources) <= 2 * len(sources)

    (repo / "team.harness").write_text(TWO_ROLES)
    page = studio.get("/contexts")
    assert [source["source"] for source in page["overhead"]["sources"] if source["kind"] == "skill"] == ["style"]
    assert "strict is not counted" in page["warnings"][0] and "only for checker" in page["warnings"][0]

    (repo / "team.harness").write_text("harness {")
    assert "not counted" in studio.get("/contexts")["warnings"][0]
