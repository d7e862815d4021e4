import subprocess
import sys

import pytest

from terret.base.errors import RunError, TerretError
from terret.gateway.evidence import Budget
from terret.gateway.models import check_budget, require_key, resolve_model
from tests.support.provider import KEY


def test_importing_models_loads_nothing_heavy():
    heavy = "{'asyncio', 'genai_prices', 'h11', 'httpx2', 'pydantic', 'starlette', 'yaml'}"
    code = f"import sys, terret.gateway.models; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("spec", "variable", "name"),
    [
        ("anthropic:claude-sonnet-4-5", "ANTHROPIC_API_KEY", "claude-sonnet-4-5"),
        ("anthropic:claude-sonnet-4-5", "ANTHROPIC_AUTH_TOKEN", "claude-sonnet-4-5"),
        ("openai:gpt-5", "OPENAI_API_KEY", "gpt-5"),
        ("openai-chat:qwen3:8b", "OPENAI_API_KEY", "qwen3:8b"),
        ("google:models/gemini-2.5-pro", "GEMINI_API_KEY", "gemini-2.5-pro"),
        ("google:gemini-2.5-pro", "GOOGLE_API_KEY", "gemini-2.5-pro"),
    ],
)
def test_a_provider_needs_its_usual_key(tmp_path, spec, variable, name):
    model = resolve_model(spec, {variable: KEY + "\n"}, tmp_path)
    assert (model.spec, model.name, model.api, model.scripted) == (spec, name, spec.split(":")[0], False)
    assert model.secrets == (KEY,)
    assert KEY not in repr(model) + repr(model.source)
    with pytest.raises(RunError, match="_API_KEY is not set") as caught:
        require_key(resolve_model(spec, {variable: ""}, tmp_path))
    assert caught.value.category == "model"


def test_a_custom_server_needs_no_key_and_its_credentials_are_secret(tmp_path):
    model = resolve_model("openai-chat:m", {"OPENAI_BASE_URL": "http://me:p%40ss@localhost:1/v1?key=abc"}, tmp_path)
    assert {"p%40ss", "p@ss", "abc"} < set(model.secrets)
    assert model.source.url == "http://localhost:1/v1"


def test_a_placeholder_key_is_no_secret(tmp_path):
    assert resolve_model("openai-chat:m", {"OPENAI_API_KEY": "ollama"}, tmp_path).secrets == ()


@pytest.mark.parametrize("url", ["localhost:11434", "ftp://u:hunter2@host", "http://u:hunter2@host:port", "http://"])
def test_a_bad_base_url_is_named_but_not_shown(tmp_path, url):
    with pytest.raises(RunError, match="OPENAI_BASE_URL is not an http") as caught:
        resolve_model("openai:m", {"OPENAI_BASE_URL": url}, tmp_path)
    assert "hunter2" not in caught.value.message


@pytest.mark.parametrize("spec", ["", "gpt-5", "openai:", "script:", "ollama:llama3", "openai: gpt-5"])
def test_a_malformed_spec_is_bad_input(tmp_path, spec):
    with pytest.raises(TerretError) as caught:
        resolve_model(spec, {}, tmp_path)
    assert (caught.value.code, caught.value.exit_code) == ("bad-model", 2)


def test_a_script_is_found_from_the_folder(tmp_path):
    (tmp_path / "my script.yaml").write_text("rules: [{say: Hi}]", encoding="utf-16")
    model = resolve_model("script:./my script.yaml", {}, tmp_path)
    assert model.spec == f"script:{tmp_path}/my script.yaml"
    assert (model.name, model.api, model.scripted, model.secrets) == ("scripted", None, True, ())


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ("hello", "a rule must be a mapping"),
        ("{sya: Hi}", "no field `sya`"),
        ("{delay: 1}", "this has none"),
        ("{say: Hi, shell: ls}", "`say` and `shell`"),
        ("{shell: true}", "`shell` must be text"),
        ("{say: Hi, when: {steps: 1}}", "`when` has no field `steps`"),
        ("{say: Hi, when: {step: -1}}", "`when.step`"),
        ("{say: Hi, when: {step: true}}", "`when.step`"),
        ("{say: Hi, when: {last: 42}}", "`when.last` must be text"),
        ("{say: Hi, delay: 2s}", "`delay`"),
        ("{say: Hi, delay: .nan}", "`delay`"),
        ("{write: {path: a}}", "`write.content` is missing"),
        ("{call: {arguments: {}}}", "`call.tool` is missing"),
        ("{call: {tool: t, arguments: {day: 2024-01-02}}}", "`call.arguments`"),
        ("{error: 200}", "`error` must be an HTTP status"),
    ],
)
def test_a_bad_rule_is_named_with_its_file_and_field(tmp_path, rule, problem):
    (tmp_path / "s.yaml").write_text(f"rules:\n- say: Fine\n- {rule}\n")
    with pytest.raises(TerretError) as caught:
        resolve_model("script:s.yaml", {}, tmp_path)
    assert caught.value.message.startswith(f"{tmp_path}/s.yaml, rule 2: ")
    assert problem in caught.value.message


@pytest.mark.parametrize("text", ["", "rules: []", "- say: Hi", "rule: [{say: Hi}]", "rules: [{"])
def test_a_file_without_rules_is_refused(tmp_path, text):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(TerretError, match=r"s\.yaml"):
        resolve_model("script:s.yaml", {}, tmp_path)


def test_a_cost_limit_needs_a_price(user):
    local = {"OPENAI_BASE_URL": "http://localhost:11434/v1"}
    check_budget(resolve_model("openai:gpt-5", local, user.folder), Budget(max_cost=1))
    for spec in ("openai-chat:qwen3:8b", "openai-chat:deepseek-r1", "openai-chat:gpt-oss:20b", user.steps()):
        model = resolve_model(spec, local, user.folder)
        check_budget(model, Budget(max_tokens=1))
        with pytest.raises(RunError, match="no known price") as caught:
            check_budget(model, Budget(max_cost=1))
        assert caught.value.category == "budget"
