"""A user whose agent browses, and so stores grants, a ledger, a screenshot, a site's notes and a script."""

import contextlib
import sqlite3

from tests.support.guarded import Site
from tests.support.user import write_files

_SHOP = "http://localhost:8001"
_SERVER = "setsid python3 -um http.server 8001 --bind 127.0.0.1 >/tmp/out 2>&1 </dev/null &"
_SERVE = {"shell": f"{_SERVER} until grep -q HTTP /tmp/out; do sleep 0.1; done"}


def _call(tool, **arguments):
    return {"call": {"tool": tool, "arguments": arguments}}


def _browse(terret, *steps, code=0):
    return terret("run", "Look", "--browser", "--model", terret.user.steps(*steps), code=code)


def _allowed(terret, *steps):
    """The first run leaves a card, and the second has its grant."""
    _browse(terret, *steps, code=1)
    terret("grant", "add", terret("grant", "list")["cards"][0]["id"], "--yes")
    return _browse(terret, *steps)


def store(terret):
    names = terret.names
    if not terret.repo.exists():
        terret.user.repo()
    write_files(terret.repo, {"index.html": "<title>Shop</title>"})
    terret("grant", "add", _SHOP, "--enrol")
    note = _call("write_site_memory", origin=_SHOP, key="tea", text="Marmalade is on aisle é.")
    names["browsed"] = _browse(terret, _SERVE, _call("open_tab", url=_SHOP), _call("screenshot"), note)["id"]
    _allowed(terret, _call("create_script", name="answer", source="return 6 * 7"))
    names["script"] = terret("browser", "script", "list")["scripts"][0]["id"]
    _allowed(terret, _call("schedule_script", script=names["script"], everySeconds=1, times=1), {"shell": "sleep 15"})
    memory = (["browser", "memory", "list"], ["browser", "memory", "show", _SHOP])
    scripts = (["browser", "script", "list"], ["browser", "script", "show", names["script"]])
    return [["runs", "show", names["browsed"]], ["browser", "ledger"], *memory, *scripts]


def finish(terret):
    user = terret.user
    with contextlib.closing(sqlite3.connect(user.terret_home / "grants.db")) as grants, grants:
        grants.execute("UPDATE grants SET expires = unixepoch() + 3600")  # none lasts as long as a fixture
    steps = (_SERVE, _call("open_tab", url=_SHOP), _call("read_site_memory", origin=_SHOP))
    rules = [{"when": {"step": number}, **step} for number, step in enumerate(steps)]
    rules += [{"when": {"last": "Marmalade"}, **_call("run_script", script=terret.names["script"])}]
    model = user.script(*rules, {"when": {"last": "42"}, "say": "Recalled."}, {"say": "Forgotten."})
    assert terret("run", "Look again", "--browser", "--model", model)["result"] == "Recalled."


def type_the_rest(terret):
    schedule = terret("browser", "script", "list")["schedules"][0]["id"]
    terret("browser", "script", "cancel", schedule, code=None)
    for command in (f"script remove {terret.names['script']}", f"memory clear {_SHOP}", "ledger --clear", "skills"):
        terret("browser", *command.split())
    terret("grant", "revoke", "--all")
    with contextlib.closing(
        Site({"/": "<title>Shop</title><script src=/app.js></script>", "/app.js": (200, {}, "")})
    ) as site:
        terret("browser", "audit", site.url(), "--scenario", "offline", "--loopback-only", code=None)
