"""What a one-shot adapter finds when it starts: its variables, /ipc, /skills and its home."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

from terret.backends.sandbox import Launch, Mount
from terret.base.errors import RunError
from terret.runs.adapter.environment import in_workspace, model_env, moved
from terret.runs.conversation import recap
from terret.runs.delivery import Delivery
from terret.runs.execution import Execution
from terret.runs.redaction import redact
from terret.runtimes.description import MAX_VARIABLE_BYTES, fits_variable
from terret.runtimes.entry import Wiring
from terret.runtimes.registered import ONE_SHOT
from terret.skills.folder import SKILL_ENTRY_FILE, write_skill_folder

RESULT_FILE = "output/result.json"

_HOME = Path("/home/agent")
_IPC = Path("/ipc")
_TOOLS = {
    "workspace.read": "read_file",
    "workspace.glob": "list_directory",
    "workspace.search": "search",
    "workspace.edit": "edit_file",
    "workspace.write": "write_file",
    "process.exec": "execute_command",
}


def exchange_folder(execution: Execution) -> Path:
    return execution.run.scratch / "adapter"


def one_shot_launch(execution: Execution, launch: Launch, wiring: Wiring) -> Launch:
    surroundings, folder = execution.ready.surroundings, exchange_folder(execution)
    for name in ("input", "control", "output", "skills"):
        (folder / name).mkdir(parents=True)
    _write_skills(execution.ready.delivery, folder / "skills")
    env = {
        "SYMPOZIUM_HARNESS_CONTRACT_VERSION": ONE_SHOT,
        "SYMPOZIUM_RESULT_PATH": str(_IPC / RESULT_FILE),
        "HOME": str(_HOME),
        "XDG_CONFIG_HOME": str(_HOME / ".config"),
        "XDG_CACHE_HOME": str(_HOME / ".cache"),
        **model_env(wiring),
        **_task(execution, folder / "input"),
        **_persona(execution, wiring),
        **_tool_policy(wiring),
        **_servers(execution, wiring, folder / "input"),
    }
    mounts = [
        Mount(folder / "input", _IPC / "input"),
        Mount(folder / "control", _IPC / "control"),
        Mount(folder / "output", _IPC / "output", "write"),
        Mount(folder / "skills", Path("/skills")),
    ]
    launch = moved(in_workspace(launch, surroundings), surroundings.home.target, _HOME)
    argv = [*launch.argv, *execution.plan.request.adapter_args]
    image = execution.resolution.runtime.image
    image = image and replace(image, shells=bool(wiring.servers))
    return replace(launch, argv=argv, env={**launch.env, **env}, mounts=[*launch.mounts, *mounts], image=image)


def task_text(execution: Execution) -> str:
    run, plan = execution.run, execution.plan
    return redact(recap(plan.earlier, plan.request.prompt) if plan.earlier else plan.request.prompt, run.secrets)


def _task(execution: Execution, inputs: Path) -> dict[str, str]:
    run, task = execution.run, task_text(execution)
    (inputs / "task.json").write_text(json.dumps({"task": task}))
    if fits_variable(task):
        return {"TASK": task}
    run.warn("The task does not fit in the variable TASK, so it was given in /ipc/input/task.json alone.")
    return {}


def _persona(execution: Execution, wiring: Wiring) -> dict[str, str]:
    entry = execution.resolution.runtime.entry
    if "persona" not in entry.claims:
        if "<rules " in wiring.instructions:
            execution.run.warn(f"{entry.title} takes no system prompt, so it had the repository's rules only as files.")
        return {}
    if not fits_variable(wiring.instructions):
        message = "The rules, persona and skills do not fit in the variable SYSTEM_PROMPT."
        raise RunError("harness", message, f"Keep them under {MAX_VARIABLE_BYTES:,} bytes, or use an ACP runtime.")
    return {"SYSTEM_PROMPT": wiring.instructions}


def _tool_policy(wiring: Wiring) -> dict[str, str]:
    if wiring.tools is None:
        return {}
    return {
        "TOOL_POLICY_ALLOW": ",".join(name for tool, name in _TOOLS.items() if tool in wiring.tools),
        "TOOL_POLICY_DENY": ",".join(name for tool, name in _TOOLS.items() if tool not in wiring.tools),
    }


def _servers(execution: Execution, wiring: Wiring, inputs: Path) -> dict[str, str]:
    if not wiring.servers or "mcp" not in execution.resolution.runtime.entry.claims:
        return {}
    headers = {"Authorization": f"Bearer {wiring.token}"}
    servers = {server.name: {"type": "http", "url": server.url, "headers": headers} for server in wiring.servers}
    (inputs / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    return {"MCP_CONFIG_PATH": str(_IPC / "input/mcp.json")}


def _write_skills(delivery: Delivery, folder: Path) -> None:
    staged = {mount.target.name: mount.source for mount in delivery.mounts}
    for name, skill in delivery.watched.items():
        if name in delivery.offered:
            write_skill_folder(delivery.offered[name], folder / name)
        elif name in staged:
            shutil.copytree(staged[name], folder / name, symlinks=True)
        else:
            (folder / name).mkdir()
            matter = f"---\nname: {json.dumps(name)}\ndescription: {json.dumps(skill.description)}\n---\n"
            (folder / name / SKILL_ENTRY_FILE).write_text(f"{matter}{skill.body}\n", encoding="utf-8")
