"""One turn against a real model on loopback. It proves the wiring, and asks little enough for a tiny model."""

import ipaddress
import json
import os
from urllib.parse import urlsplit

import pytest

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(900)]


def is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@pytest.fixture
def server():
    url, model = os.environ.get("TERRET_TEST_BASE_URL"), os.environ.get("TERRET_TEST_MODEL")
    if not (url and model):
        pytest.fail(
            "Start a Chat Completions server, then set TERRET_TEST_BASE_URL (such as http://127.0.0.1:8080/v1) "
            "and TERRET_TEST_MODEL.",
            pytrace=False,
        )
    if not is_loopback(urlsplit(url).hostname):
        pytest.fail("TERRET_TEST_BASE_URL must be on loopback, so that the test spends no money.", pytrace=False)
    return url, model


def test_a_real_model_completes_a_turn(user, server):
    url, model = server
    repo = user.repo()
    prompt = 'Call write_file with path "hello.txt" and content "hello".'
    options = ["--model", f"openai-chat:{model}", "--timeout", "600", "--json"]

    receipt = json.loads(user.terret("run", prompt, *options, cwd=repo, env={"OPENAI_BASE_URL": url}).stdout)

    assert (receipt["phase"], receipt["failure"]) == ("Succeeded", None)
    assert receipt["result"].strip()
    assert receipt["changedFiles"] == ["hello.txt"]
    assert receipt["resolved"]["runtime"] == "builtin"
    assert receipt["observed"]["models"] == [model]
    assert {"network", "credentials", "workspace"} <= set(receipt["enforced"])
    assert receipt["usage"]["state"] == "metered"
    assert receipt["usage"]["inputTokens"] > receipt["usage"]["outputTokens"] > 0
    assert not (repo / "hello.txt").exists()
