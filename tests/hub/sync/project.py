"""A small hub, and the steps that sync's tests share."""

import json
import os

from tests.support.user import write_files

RECORD = "_agents/sync.json"


def skill(name, description="Does one thing well.", body="Steps.\n"):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}"


def persona(name, fields="", description="Helps.", prompt="Help.\n"):
    return f"---\nname: {name}\ndescription: {description}\n{fields}---\n{prompt}"


def manifest(*entries, inherits=()):
    return json.dumps({"inherits": [{"path": p} for p in inherits], "entries": [{"path": p} for p in entries]})


HUB = {
    "AGENTS.md": "# Rules\n\nRULE-root\n",
    "_agents/CODE_STRUCTURE.md": "# Structure\n",
    "_agents/_harness/AGENTS.md": "RULE-base, and see [reviews](REVIEWS.md#form).\n",
    "_agents/agents.json": manifest("_agents/agents"),
    "_agents/agents/reviewer.md": persona(
        "reviewer", "mainAgent: false\ntools: [view_file, grep_search]\n", "OFFER-reviewer", "PROMPT-persona\n"
    ),
    "_agents/skills.json": manifest("_agents/skills/release"),
    "_agents/skills/release/SKILL.md": skill("release", "OFFER-release"),
    "web/AGENTS.md": "RULE-web\n",
}


def sync(user, repo, *args, code=0):
    return user.json("sync", *args, cwd=repo, code=code)


def changes(outcome):
    """Without those for Terret's own tools, which every repository gets."""
    return {(change["action"], change["path"]) for change in outcome["changes"] if change["source"] != "terret"}


def told(outcome, rule):
    return "\n".join(f"{f['file']}: {f['message']}" for f in outcome["findings"] if f["rule"] == rule)


def snapshot(repo):
    """Every file, link and folder outside .git."""
    return {
        str(path.relative_to(repo)): os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes()
        for path in repo.rglob("*")
        if path.relative_to(repo).parts[0] != ".git"
    }


def install_skill(user, repo, name, *options, files=None):
    source = user.folder / "sources" / name
    write_files(source, {"SKILL.md": skill(name, f"OFFER-{name}"), **(files or {})})
    user.terret("skill", "add", source, *options, cwd=repo)
    user.terret("skill", "trust", name, "--yes", cwd=repo)


def install_server(user, repo, name, definition, *options):
    source = user.folder / f"{name}.json"
    source.write_text(json.dumps({"mcpServers": {name: definition}}))
    user.terret("skill", "add", "--mcp", source, *options, cwd=repo)
    user.terret("skill", "trust", name, "--yes", cwd=repo)
