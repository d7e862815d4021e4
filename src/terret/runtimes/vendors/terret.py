"""Terret's own agent."""

from terret.runtimes.entry import Entry, Setup, Wiring

_TOOLS = {
    "workspace.read": "read_file",
    "workspace.glob": "glob",
    "workspace.search": "search",
    "workspace.edit": "edit_file",
    "workspace.write": "write_file",
    "process.exec": "shell",
}


def _setup(wiring: Wiring) -> Setup:
    env = {
        "TERRET_GATEWAY_URL": wiring.gateway_url,
        "TERRET_GATEWAY_TOKEN": wiring.token,
        "TERRET_MODEL_API": wiring.api,
        "TERRET_MODEL_NAME": wiring.model,
    }
    if wiring.tools is not None:
        env["TERRET_TOOLS"] = ",".join(_TOOLS[tool] for tool in wiring.tools)
    return Setup(env, {"systemPrompt": {"append": wiring.instructions}}, servers=wiring.acp_servers)


ENTRY = Entry(
    name="builtin",
    title="Terret's own agent",
    owner="Terret",
    apis=("openai-chat", "anthropic", "openai", "google"),
    setup=_setup,
    conversation=(".terret-agent",),
)
