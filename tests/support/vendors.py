"""Vendors' own agents, started as a person would start them, against the stand-in provider and with no network."""

import json
import os
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

from tests.support.provider import KEY, Provider
from tests.support.runtimes import shared_runtime
from tests.support.user import PROJECT, write_files

# Each one's own command line, under its runtime's node_modules.
_PROGRAMS = {
    "claude": "@anthropic-ai/claude-agent-sdk-linux-*/claude",
    "codex": ".bin/codex",
    "gemini": ".bin/gemini",
    "copilot": ".bin/copilot",
    "opencode": "opencode-linux-*/bin/opencode",
    "pi": ".bin/pi",
}


def install(vendor):
    """The pinned agent's program, which is installed on first use."""
    programs = (shared_runtime(vendor).folder / "node_modules").glob(_PROGRAMS[vendor])
    return min(programs, key=lambda path: len(str(path)))


def requests_of(vendor, user, repo, *, folder=".", script=None, main_only=True, trusts_hooks=True):
    """Gives the agent one prompt in a workspace that it trusts, and returns the bodies of its requests.

    Only Codex has a step of its own for trusting hooks.
    """
    job = {"vendor": vendor, "program": str(install(vendor)), "repo": str(repo), "script": script}
    mounts = [f"/etc/{name}" for name in ("passwd", "group", "hosts", "ld.so.cache", "alternatives", "ssl/certs")]
    mounts += ["/usr", "/bin", "/lib", "/lib64", Path(sys.executable).resolve().parents[1], sys.prefix, PROJECT]
    done = user.run(
        *("bwrap", "--unshare-all", "--die-with-parent", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"),
        *(word for path in mounts for word in ("--ro-bind-try", path, path)),
        *("--bind", user.folder, user.folder, "--chdir", repo / folder),
        *(sys.executable, "-P", "-m", __name__),
        env={"PYTHONPATH": str(PROJECT)},
        stdin=json.dumps(job | {"main_only": main_only, "trusts_hooks": trusts_hooks}),
    )
    bodies = json.loads(done.stdout)
    assert bodies, f"{vendor} sent no request:\n{done.stderr}"
    return bodies


def _claude(url, repo):
    env = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY, "ENABLE_TOOL_SEARCH": "false"}
    env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}
    return ["--permission-mode", "acceptEdits", "-p"], env, {}


def _codex(url, repo):
    config = f"""
        model_provider = "local"
        sandbox_mode = "workspace-write"
        check_for_update_on_startup = false
        analytics.enabled = false
        features.plugins = false
        model_providers.local = {{name = "local", base_url = "{url}/v1", env_key = "MODEL_KEY", wire_api = "responses"}}
        projects."{repo}".trust_level = "trusted"
    """
    return ["exec"], {"MODEL_KEY": KEY}, {".codex/config.toml": config}


def _trust_codex_hooks(program):
    """Saves what Codex saves when its user accepts the hooks that it lists."""
    messages = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [os.getcwd()]}},
    ]
    with subprocess.Popen([program, "app-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        print(*map(json.dumps, messages), sep="\n", file=server.stdin, flush=True)
        listed = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == 2)
    with open(Path.home() / ".codex/config.toml", "a") as config:
        for hook in listed["result"]["data"][0]["hooks"]:
            print(f'hooks.state."{hook["key"]}".trusted_hash = "{hook["currentHash"]}"', file=config)


def _gemini(url, repo):
    # What it saves when its user accepts a project's subagents.
    accepted = {file.stem: sha256(file.read_bytes()).hexdigest() for file in Path().glob(".gemini/agents/*.md")}
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    files = {
        ".gemini/settings.json": json.dumps(settings),
        ".gemini/acknowledgments/agents.json": json.dumps({os.getcwd(): accepted}),
        ".gemini/trustedFolders.json": json.dumps({repo: "TRUST_FOLDER"}),
    }
    return ["-m", "gemini-2.5-pro", "--yolo", "-p"], {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY}, files


def _copilot(url, repo):
    env = {"COPILOT_PROVIDER_BASE_URL": f"{url}/v1", "COPILOT_PROVIDER_API_KEY": KEY, "COPILOT_MODEL": "scripted"}
    env |= {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false", "COPILOT_ALLOW_ALL": "true"}
    return ["--no-auto-update", "-p"], env, {}


def _opencode(url, repo):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {"scripted": {"limit": {"context": 200_000, "output": 8_000}}},
    }
    config = {"model": "local/scripted", "enabled_providers": ["local"], "provider": {"local": provider}}
    env = {
        f"OPENCODE_DISABLE_{name}": "1" for name in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    }
    return ["run"], env | {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "npm_config_offline": "true"}, {}


def _pi(url, repo):
    provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": KEY, "models": [{"id": "scripted"}]}
    settings = {"defaultProvider": "local", "defaultModel": "scripted", "defaultProjectTrust": "always"}
    files = {
        ".pi/agent/models.json": json.dumps({"providers": {"local": provider}}),
        ".pi/agent/settings.json": json.dumps(settings),
    }
    return ["-p"], {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}, files


_SETUPS = {"claude": _claude, "codex": _codex, "gemini": _gemini, "copilot": _copilot, "opencode": _opencode, "pi": _pi}


def _drive(job):
    """Runs inside the network namespace, because the provider must be on the agent's own loopback."""
    with Provider(job["script"], workspace=job["repo"]) as provider:
        words, env, files = _SETUPS[job["vendor"]](provider.url, job["repo"])
        write_files(Path.home(), files)
        if job["vendor"] == "codex" and job["trusts_hooks"] and Path(job["repo"], ".codex/hooks.json").exists():
            _trust_codex_hooks(job["program"])
        subprocess.run(
            [job["program"], *words, "Say hello."],
            env=os.environ | env | {"DO_NOT_TRACK": "1", "PWD": os.getcwd()},
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            timeout=200,
        )
        print(json.dumps([request.body for request in provider.requests if request.main or not job["main_only"]]))


if __name__ == "__main__":
    _drive(json.load(sys.stdin))
