import asyncio
import json

from mcp import Client, StdioServerParameters


def session(user, folder, *calls):
    """Returns the server's tools, and for each call whether it failed and its text."""

    async def talk():
        server = StdioServerParameters(command=user.launcher[0], args=["mcp"], env=user.env, cwd=folder)
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            return tools, [await client.call_tool(name, arguments) for name, arguments in calls]

    tools, results = asyncio.run(talk())
    return {tool.name: tool for tool in tools}, [(result.is_error, result.content[0].text) for result in results]


def test_the_three_tools_through_the_official_client(user):
    repo = user.repo({"invoice.py": "def round_total(): pass\n", "terret/__init__.py": "raise SystemExit('shadowed')"})
    job = user.json("job", "run", "--", "sh", "-c", "echo 'a.c:3:1: error: no semicolon'; exit 1", cwd=repo, code=1)[
        "id"
    ]
    long = user.json("job", "run", "--", "sh", "-c", "yes $(seq 300) | head -300; echo THE-END", cwd=repo)["id"]
    (repo / "_agents").mkdir()
    (repo / "_agents/tasks.jsonl").write_text("{broken\n")
    tools, (context, added, claimed, result, log, long_log, ready) = session(
        user,
        repo,
        ("context", {"query": "--round the total"}),
        ("task", {"action": "add", "text": "Round it"}),
        ("task", {"action": "claim"}),
        ("job", {"action": "wait", "id": job}),
        ("job", {"action": "log", "id": job}),
        ("job", {"action": "log", "id": long}),
        ("task", {"action": "ready"}),
    )
    assert list(tools) == ["context", "job", "task"]
    assert len(json.dumps([tool.model_dump(exclude_none=True) for tool in tools.values()])) < 2500
    assert not any(failed for failed, _ in (context, added, claimed, result, log))
    assert "invoice.py" in context[1] and "a.c:3" in result[1] and log[1] == "a.c:3:1: error: no semicolon\n"
    assert long_log[1].endswith("THE-END\n") and len(long_log[1]) <= 60_000
    assert ready[1].startswith("No task is ready.\nWarning: _agents/tasks.jsonl was not taken in.")
    shown = user.json("task", "show", json.loads(added[1].splitlines()[0])["id"], cwd=repo)
    assert (
        shown["claimedBy"] == json.loads(claimed[1].splitlines()[0])["claimedBy"] and shown["status"] == "in_progress"
    )


def test_outside_a_run_it_starts_no_command(user):
    repo = user.repo()
    task = user.json("task", "add", "Guarded", "--done-when", "touch ran", cwd=repo)["id"]
    tools, (start, done) = session(
        user, repo, ("job", {"action": "start", "command": "touch ran"}), ("task", {"action": "done", "id": task})
    )
    assert "command" not in tools["job"].input_schema["properties"]
    assert start[0] and done[0] and f"terret task done {task}" in done[1]
    assert not (repo / "ran").exists() and user.json("job", "list", cwd=repo) == []


def test_errors_reach_the_model_with_their_next_step(user):
    cases = [
        ("context", {"query": "x"}, "git init"),
        ("context", {"query": "x" * 200_000}, "too long"),
        ("context", {"query": "x\0"}, "null byte"),
        ("task", {}, "git init"),
        ("job", {"action": "log"}, "needs `id`"),
        ("job", {"action": "wait", "id": "none"}, "no job"),
    ]
    _, results = session(user, user.folder, *(case[:2] for case in cases))
    for (failed, text), (_, _, expected) in zip(results, cases, strict=True):
        assert failed and expected in text
