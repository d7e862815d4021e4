"""The provider may not fetch or act for the agent."""

import pytest

from tests.gateway.support import through

URL = "https://example.invalid/a.png"
DATA = "data:image/png;base64,AAAA"
LOOKALIKE = {"image_url": URL, "file_id": "f", "source": {"type": "url", "url": URL}, "tools": [{"type": "mcp"}]}


def says(*parts, field="messages"):
    return {field: [{"role": "user", "content": list(parts)}]}


def gemini(*parts):
    return {"contents": [{"role": "user", "parts": list(parts)}]}


ANTHROPIC_IMAGE = {"type": "image", "source": {"type": "url", "url": URL}}
WEB_FETCH = {"type": "web_fetch_20260318", "name": "web_fetch"}
REFUSED = [
    ("anthropic", says(ANTHROPIC_IMAGE)),
    ("anthropic", says({"type": "tool_result", "content": [ANTHROPIC_IMAGE]})),
    ("anthropic", says({"type": "document", "source": {"type": "content", "content": [ANTHROPIC_IMAGE]}})),
    ("anthropic", says({"type": "document", "source": {"type": "file", "file_id": "f"}})),
    ("anthropic", says({"type": "tool_addition", "tool": {"type": "tool_definition", "definition": WEB_FETCH}})),
    ("anthropic", {"tools": [WEB_FETCH]}),
    ("anthropic", {"tools": [{"type": "a_tool_of_next_year_20300101"}]}),
    ("anthropic", {"mcp_servers": [{"type": "url", "url": URL}]}),
    ("anthropic", {"container": "container_1"}),
    ("anthropic", {"fallbacks": [{"model": "claude-opus-5"}]}),
    ("openai", says({"type": "input_image", "image_url": URL}, field="input")),
    ("openai", says({"type": "input_file", "file_url": URL}, field="input")),
    ("openai", {"input": [{"type": "function_call_output", "output": [{"type": "input_image", "file_id": "f"}]}]}),
    ("openai", {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]}),
    ("openai", {"input": [{"type": "configuration_update", "tools": {"add": [{"type": "mcp"}]}}]}),
    ("openai", {"input": [{"id": "msg_1"}]}),
    ("openai", {"tools": [{"type": "namespace", "tools": [{"type": "mcp", "server_url": URL}]}]}),
    ("openai", {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}),
    ("openai", {"background": True}),
    ("openai", {"previous_response_id": "resp_1"}),
    ("openai-chat", says({"type": "image_url", "image_url": {"url": URL}})),
    ("openai-chat", says({"type": "image_url", "Image_URL": URL})),
    ("openai-chat", says({"type": "file", "file": {"file_data": URL}})),
    ("openai-chat", {"web_search_options": {}}),
    ("google", gemini({"fileData": {"fileUri": URL}})),
    ("google", {"contents": {"parts": {"file_data": {"file_uri": URL}}}}),
    ("google", {"system_instruction": {"parts": [{"file_data": {"file_uri": URL}}]}}),
    ("google", gemini({"functionResponse": {"name": "f", "parts": [{"fileData": {"fileUri": URL}}]}})),
    ("google", {"tools": [{"functionDeclarations": [], "url_context": {}}]}),
    ("google", {"tools": {"googleSearch": {}}}),
    ("google", {"cached_content": "cachedContents/1"}),
]
ALLOWED = [
    ("anthropic", says({"type": "text", "text": URL}, {"type": "tool_use", "input": LOOKALIKE})),
    ("anthropic", says({"type": "image", "source": {"type": "base64", "data": "AAAA"}})),
    ("anthropic", says({"type": "search_result", "source": URL, "content": []})),
    ("anthropic", {"tools": [{"name": "WebFetch", "input_schema": {"properties": LOOKALIKE}}], "mcp_servers": []}),
    ("anthropic", {"tools": [{"type": "bash_20250124", "name": "bash"}]}),
    ("openai", says({"type": "input_image", "image_url": DATA, "file_id": None}, field="input")),
    ("openai", {"input": URL, "background": False, "previous_response_id": None}),
    ("openai", {"input": [{"type": "reasoning", "id": "rs_1", "encrypted_content": "x"}]}),
    ("openai", {"tools": [{"type": "custom", "name": "exec"}, {"type": "tool_search", "execution": "client"}]}),
    ("openai-chat", says({"type": "image_url", "image_url": {"url": DATA}})),
    ("openai-chat", {"tools": [{"type": "function", "function": {"name": "web_search", "parameters": LOOKALIKE}}]}),
    ("google", gemini({"functionCall": {"args": LOOKALIKE}}, {"functionResponse": {"response": LOOKALIKE}})),
    ("google", gemini({"inline_data": {"mime_type": "image/png", "data": "AAAA"}})),
]


@pytest.mark.parametrize(("api", "fields"), REFUSED)
def test_refused(provider, api, fields):
    with through(provider, api) as served:
        response = served.ask(**fields)
    assert (response.status_code, provider.requests) == (400, [])
    assert served.evidence.warnings == (response.json()["error"]["message"],)
    assert served.evidence.warnings[0].startswith("Terret refused a request that uses")
    assert served.evidence.last_error.category == "policy-denied"


@pytest.mark.parametrize(("api", "fields"), ALLOWED)
def test_allowed(provider, api, fields):
    with through(provider, api) as served:
        assert served.ask(**fields).status_code == 200
    assert fields.items() <= provider.requests[0].body.items()
