from pathlib import Path

from terret.control.store import get_resource
from terret.controller.client import ask
from tests.adapters.support import approve_unchecked, describe
from tests.support import controller
from tests.support.running import wait_for


def apply(user, repo, *resources):
    controller.apply(user, repo, *(controller.manifest(kind, name, **spec) for kind, name, spec in resources))


def say(name, text):
    """Returns the end of the turn."""
    return ask("chat.turn", {"name": name, "text": text}, timeout=120)


def status(name):
    return get_resource("HarnessSession", name).status


def reach(name, phase):
    return wait_for(lambda: (now := status(name))["phase"] == phase and now)


def give_probe(user, approve=True, **env):
    source = Path(__file__).with_name("probe_adapter.py").read_text()
    spec = {"contractVersion": "v1alpha2", "session": {"protocol": "openai-chat", "port": 8123}, "env": env}
    describe(user, "probe", {"probe.py": source}, command=["python3", "{{files}}/probe.py"], **spec)
    if approve:
        approve_unchecked(user, "probe")
