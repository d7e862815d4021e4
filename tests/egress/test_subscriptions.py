"""Real agents with dummy logins, on a network where their vendors' names lead to the test's own servers."""

import base64
import json
import signal
import subprocess
import time

import pytest

from terret.runtimes.logins import LOGINS
from tests.support.controller import RunningController
from tests.support.island import PUBLIC, Island
from tests.support.provider import Provider
from tests.support.running import wait_for
from tests.support.runtimes import give_runtime
from tests.support.user import write_files
from tests.workflows.support import FILES, says, when

NAMES = {host.partition(":")[0]: [PUBLIC] for login in LOGINS.values() for host in login.hosts}
OLD_ACCESS, NEW_ACCESS = (f"sk-ant-oat01-dummy-{age}-access-0123456789abcdef" for age in ("old", "new"))
OLD_REFRESH, NEW_REFRESH = (f"sk-ant-ort01-dummy-{age}-refresh-0123456789abcdef" for age in ("old", "new"))
CLAUDE = ("--runtime", "claude", "--model", "anthropic:claude-sonnet-4-5")


@pytest.fixture
def island(user):
    with Island(user, NAMES | {"closed.test": [PUBLIC]}) as island:
        yield island


def subscribe(user, name):
    give_runtime(user, name)
    user.terret("runtime", "add", name, "--subscription", "--yes")


def answer(document, status=200):
    return status, {"content-type": "application/json"}, json.dumps(document).encode()


def ask(provider, visit, access, path, body=None):
    if visit.headers.get("authorization") != f"Bearer {access}":
        return answer({"error": {"type": "authentication_error", "message": "Expired"}}, 401)
    reply = provider._reply(path, {}, body or visit.body)
    return reply.status, reply.headers, b"".join(reply.chunks)


def anthropic(user, island, script, refresh_seconds=0):
    """Signs the user in with an expired login, and returns its file."""
    oauth = {"accessToken": OLD_ACCESS, "refreshToken": OLD_REFRESH, "expiresAt": 1000, "subscriptionType": "max"}
    login = {"claudeAiOauth": oauth | {"scopes": ["user:inference", "user:profile"]}, "mcpOAuth": {"x": "not-lent"}}
    write_files(user.home, {".claude/.credentials.json": json.dumps(login), ".claude/history.jsonl": "not-lent"})
    provider, unused = Provider(script, key=None), [OLD_REFRESH]

    def refresh(visit):
        if not unused or json.loads(visit.body)["refresh_token"] != unused.pop():
            return answer({"error": "invalid_grant"}, 400)
        time.sleep(refresh_seconds)
        tokens = {"access_token": NEW_ACCESS, "refresh_token": NEW_REFRESH}
        return answer(tokens | {"expires_in": 28800, "scope": "user:inference user:profile"})

    island.sites["platform.claude.com"] = refresh
    island.sites["api.anthropic.com"] = lambda visit: (
        ask(provider, visit, NEW_ACCESS, visit.path) if visit.path.startswith("/v1/messages") else answer({}, 404)
    )
    (file := user.home / ".claude/.credentials.json").chmod(0o600)
    return file


def holders(user, *secrets):
    files = (file for file in user.terret_home.rglob("*") if file.is_file() and "runtimes" not in file.parts)
    return [file for file in files if any(secret.encode() in file.read_bytes() for secret in secrets)]


@pytest.mark.slow
def test_claude_code_runs_on_its_login_and_the_refresh_comes_back(user, island):
    work = "cat ~/.claude/.credentials.json ~/.claude/history.jsonl | tee leak.txt; curl -s https://closed.test/; true"
    script = user.script({"when": {"step": 0}, "shell": work}, {"say": f"The token is {NEW_ACCESS} now."})
    file, repo = anthropic(user, island, script), user.repo()
    subscribe(user, "claude")
    done = user.terret("run", "Work", *CLAUDE, cwd=repo, env={"ANTHROPIC_API_KEY": "dummy-key-that-is-not-used"})
    (listed,) = user.json("runs", "list", cwd=repo)
    receipt = user.json("runs", "show", listed["id"], cwd=repo)

    saved = json.loads(file.read_text())
    assert (saved["claudeAiOauth"]["accessToken"], saved["claudeAiOauth"]["refreshToken"]) == (NEW_ACCESS, NEW_REFRESH)
    assert saved["mcpOAuth"] == {"x": "not-lent"} and file.stat().st_mode & 0o777 == 0o600
    assert (receipt["phase"], receipt["result"]) == ("Succeeded", "The token is [redacted] now.")
    assert receipt["enforced"] == ["network", "workspace"] and receipt["observed"]["models"] == []
    usage = receipt["usage"]
    assert (usage["state"], usage["inputTokens"], usage["outputTokens"]) == ("unmetered-exception", None, None)
    assert usage["reason"]
    for words in ("Credentials were not isolated", "Delivery was not observed", "in leak.txt, and was overwritten"):
        assert words in " ".join(receipt["warnings"])
    assert {line["host"] for line in receipt["egress"]["reached"]} == set(LOGINS["claude"].hosts)
    assert {"host": "closed.test:443", "reason": "not-allowed", "count": 1} in receipt["egress"]["refused"]
    patch = user.terret("runs", "diff", receipt["id"], cwd=repo).stdout
    assert "[redacted]" in patch and "not-lent" not in patch
    assert "0123456789abcdef" not in done.stdout + done.stderr and holders(user, "0123456789abcdef") == []
    assert not any("x-api-key" in visit.headers for visit in island.visits)

    limited = user.json("run", "Work", *CLAUDE, "--max-tokens", "1000", cwd=repo, code=1)
    assert limited["failure"]["category"] == "budget"
    file.unlink()
    assert "holds no login" in user.json("run", "Work", *CLAUDE, cwd=repo, code=1)["failure"]["message"]


@pytest.mark.slow
@pytest.mark.parametrize(("number", "phase"), [(signal.SIGKILL, "Failed"), (signal.SIGINT, "Cancelled")])
def test_a_stopped_run_keeps_the_refresh_and_leaves_no_token(user, island, number, phase):
    work = "cp ~/.claude/.credentials.json leak.txt; sleep 600"
    file, repo = anthropic(user, island, user.steps({"shell": work})), user.repo()
    subscribe(user, "claude")
    command = [*user.launcher, "run", "Work", *CLAUDE]
    with subprocess.Popen(command, cwd=repo, env=user.env, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: any(f.stat().st_size for f in user.terret_home.glob("runs/*/scratch/agent/*/leak.txt")))
        finally:
            process.send_signal(number)
    (listed,) = user.json("runs", "list", cwd=repo)
    receipt = user.json("runs", "show", listed["id"], cwd=repo, code=None)
    assert (receipt["phase"], receipt["changedFiles"]) == (phase, ["leak.txt"])
    assert "in leak.txt, and was overwritten" in " ".join(receipt["warnings"])
    assert NEW_REFRESH in file.read_text() and holders(user, "0123456789abcdef") == []


@pytest.mark.slow
def test_a_revoked_login_fails_the_run_and_a_token_variable_replaces_the_file(user, island):
    file, repo = (
        anthropic(user, island, user.steps({"shell": "cat ~/.claude/.credentials.json > lent.txt"})),
        user.repo(),
    )
    island.sites["platform.claude.com"] = lambda _: answer({"error": "invalid_grant"}, 400)
    before = file.read_bytes()
    subscribe(user, "claude")
    failure = user.json("run", "Work", *CLAUDE, cwd=repo, code=1)["failure"]
    assert failure["category"] == "model" and "claude auth login" in failure["next"]

    receipt = user.json("run", "Work", *CLAUDE, cwd=repo, env={"CLAUDE_CODE_OAUTH_TOKEN": NEW_ACCESS})
    assert receipt["changedFiles"] == ["lent.txt"] and holders(user, "claudeAiOauth", NEW_ACCESS) == []
    assert file.read_bytes() == before


@pytest.mark.slow
def test_a_workflow_lends_the_login_only_to_the_role_that_runs_on_it(user, island):
    author = user.steps({"shell": "cp ~/.claude/.credentials.json leak.txt"}, says("done", f"Used {NEW_ACCESS}."))
    # The refresh outlasts the time after which the adapter kills its own look at the login.
    file, repo = anthropic(user, island, author, refresh_seconds=6), user.repo(FILES)
    look = "cat leak.txt ~/.claude/.credentials.json; curl -s https://api.anthropic.com/"
    subscribe(user, "claude")
    reviewer = user.script(when({"shell": look}, step=0), says("approved"))
    roles = ("--role", "author=claude,anthropic:claude-sonnet-4-5", "--model", reviewer)
    receipt = user.json("run", "Work", "--harness", "loop.harness", *roles, cwd=repo)
    first, second = receipt["steps"]
    assert [part["usage"]["state"] for part in (receipt, first, second)] == [*["unmetered-exception"] * 2, "metered"]
    assert ["credentials" in part["enforced"] for part in (receipt, first, second)] == [False, False, True]
    assert [line["host"] for line in second["egress"]["refused"]] == ["api.anthropic.com:443"]
    assert NEW_REFRESH in file.read_text() and receipt["changedFiles"] == ["leak.txt"]
    assert "0123456789abcdef" not in json.dumps(receipt) and holders(user, "0123456789abcdef") == []


@pytest.mark.slow
def test_a_chat_runs_on_the_login_that_its_client_names(user, island):
    script = user.steps({"shell": "cp ~/.claude/.credentials.json leak.txt"}, {"say": f"It is {NEW_ACCESS}."})
    file, repo = anthropic(user, island, script), user.repo()
    moved = file.parent.rename(user.home / "work-account")
    subscribe(user, "claude")
    with RunningController(user):
        chat = user.json("chat", *CLAUDE, stdin="Work\n", cwd=repo, env={"CLAUDE_CONFIG_DIR": str(moved)})
    assert [turn["result"] for turn in chat["turns"]] == ["It is [redacted]."]
    assert chat["session"]["usage"]["state"] == "unmetered-exception"
    assert "[redacted]" in user.terret("runs", "diff", chat["session"]["name"], cwd=repo).stdout
    assert NEW_REFRESH in (moved / file.name).read_text() and holders(user, "0123456789abcdef") == []


def jwt(**claims):
    account = {"chatgpt_account_id": "account", "chatgpt_plan_type": "plus", "chatgpt_user_id": "me"}
    parts = ({"alg": "none"}, {"sub": "me", "https://api.openai.com/auth": account} | claims, "dummy")
    return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)


@pytest.mark.slow
def test_codex_runs_on_its_login_and_the_refresh_comes_back(user, island):
    old = {"id_token": jwt(), "access_token": jwt(exp=1000), "refresh_token": OLD_REFRESH, "account_id": "account"}
    new = {"id_token": jwt(n=2), "access_token": jwt(exp=int(time.time()) + 99999), "refresh_token": NEW_REFRESH}
    login = {"auth_mode": "chatgpt", "OPENAI_API_KEY": None, "tokens": old, "last_refresh": "2020-01-01T00:00:00Z"}
    write_files(user.home, {".codex/auth.json": json.dumps(login)})
    provider = Provider(key=None)
    # Its own request is compressed.
    plain = {"model": "m", "stream": True, "input": "Work", "tools": [{"type": "function", "name": "exec_command"}]}

    def backend(visit):
        if visit.path.startswith("/backend-api/wham/accounts/check"):
            routing = {"workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT"}
            return answer({"accounts": [{"id": "account", "plan_type": "plus", "structure": "personal"} | routing]})
        if visit.path != "/backend-api/codex/responses":
            return answer({}, 404)
        if visit.method == "GET":
            return answer({}, 426)
        return ask(provider, visit, new["access_token"], "/v1/responses", json.dumps(plain).encode())

    island.sites |= {"auth.openai.com": lambda _: answer(new), "chatgpt.com": backend}
    subscribe(user, "codex")
    repo, run = user.repo(), ("run", "Work", "--runtime", "codex", "--model", "openai:gpt-5.5")
    receipt = user.json(*run, cwd=repo)
    assert (receipt["result"], receipt["usage"]["state"]) == ("Done.", "unmetered-exception")
    assert json.loads((user.home / ".codex/auth.json").read_text())["tokens"] == old | new
    assert holders(user, NEW_REFRESH, new["access_token"]) == []

    provider.fail(400, "This plan lacks that model", times=None)
    failure = user.json(*run, cwd=repo, code=1)["failure"]
    assert failure["category"] == "model" and "This plan lacks that model" in failure["message"]


@pytest.mark.slow
def test_gemini_runs_on_its_login_and_the_refresh_comes_back(user, island):
    login = {"access_token": OLD_ACCESS, "refresh_token": OLD_REFRESH, "expiry_date": 1000, "token_type": "Bearer"}
    write_files(user.home, {".gemini/oauth_creds.json": json.dumps(login)})

    def backend(visit):
        if visit.headers.get("authorization") != f"Bearer {NEW_ACCESS}":
            return answer({}, 401)
        if ":streamGenerateContent" not in visit.path:
            return answer({"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "project"})
        candidate = {"content": {"role": "model", "parts": [{"text": "Done."}]}, "finishReason": "STOP"}
        event = json.dumps({"response": {"candidates": [candidate]}})
        return 200, {"content-type": "text/event-stream"}, f"data: {event}\n\n".encode()

    island.sites["cloudcode-pa.googleapis.com"] = backend
    island.sites["oauth2.googleapis.com"] = lambda _: answer(
        {"access_token": NEW_ACCESS, "expires_in": 3600, "scope": "a"}
    )
    subscribe(user, "gemini")
    receipt = user.json("run", "Work", "--runtime", "gemini", "--model", "google:gemini-2.5-pro", cwd=user.repo())
    assert (receipt["result"], receipt["usage"]["state"]) == ("Done.", "unmetered-exception")
    assert json.loads((user.home / ".gemini/oauth_creds.json").read_text())["access_token"] == NEW_ACCESS


def test_a_runtime_without_a_lendable_login_is_refused(user):
    error = user.json("runtime", "add", "pi", "--subscription", "--yes", code=None)["error"]
    assert error["message"] == "Pi has no login that Terret can lend."
