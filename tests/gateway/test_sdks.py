"""The providers' own SDKs hold a conversation with a script, served by the gateway itself and through it."""

import contextlib
import json

import pytest

from terret.gateway.apis import APIS
from tests.gateway.support import SHELL, TOKEN, serving, through
from tests.support.provider import Provider

COMMAND = "echo 'héllo \"world\"' && " + "true && " * 20 + "true"
FINAL = "All done — " + "really " * 20


def with_anthropic(served, stream):
    import anthropic

    client = anthropic.Anthropic(base_url=served.url, api_key=TOKEN, _strict_response_validation=True)
    messages = [{"role": "user", "content": "Go"}]

    def turn():
        options = {"model": served.model.name, "max_tokens": 999, "messages": messages}
        options["tools"] = [{"name": "shell", "input_schema": SHELL}]
        if not stream:
            return client.messages.create(**options)
        with client.messages.stream(**options) as events:
            return events.get_final_message()

    first = turn()
    call = first.content[0]
    messages.append({"role": "assistant", "content": [call.to_dict()]})
    messages.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": "green"}]})
    second = turn()
    assert (first.stop_reason, second.stop_reason) == ("tool_use", "end_turn")
    usages = [(m.usage.input_tokens + m.usage.cache_read_input_tokens, m.usage.output_tokens) for m in (first, second)]
    return call.input, second.content[0].text, usages


def with_responses(served, stream):
    import openai

    client = openai.OpenAI(base_url=served.url + "/v1", api_key=TOKEN, _strict_response_validation=True)
    items = [{"role": "user", "content": "Go"}]

    def turn():
        options = {"model": served.model.name, "input": items}
        options["tools"] = [{"type": "function", "name": "shell", "parameters": SHELL}]
        if not stream:
            return client.responses.create(**options)
        with client.responses.stream(**options) as events:
            return events.get_final_response()

    first = turn()
    call = first.output[0]
    items.append({"type": "function_call", "call_id": call.call_id, "name": call.name, "arguments": call.arguments})
    items.append({"type": "function_call_output", "call_id": call.call_id, "output": "green"})
    second = turn()
    usages = [(r.usage.input_tokens, r.usage.output_tokens) for r in (first, second)]
    return json.loads(call.arguments), second.output_text, usages


def with_chat(served, stream):
    import openai

    client = openai.OpenAI(base_url=served.url + "/v1", api_key=TOKEN, _strict_response_validation=True)
    messages = [{"role": "user", "content": "Go"}]

    def turn():
        options = {"model": served.model.name, "messages": messages}
        options["tools"] = [{"type": "function", "function": {"name": "shell", "parameters": SHELL, "strict": True}}]
        if not stream:
            return client.chat.completions.create(**options)
        with client.chat.completions.stream(**options) as events:
            return events.get_final_completion()

    first = turn()
    call = first.choices[0].message.tool_calls[0]
    messages.append({"role": "assistant", "tool_calls": [call.to_dict()]})
    messages.append({"role": "tool", "tool_call_id": call.id, "content": "green"})
    second = turn()
    usages = [(c.usage.prompt_tokens, c.usage.completion_tokens) for c in (first, second)]
    return json.loads(call.function.arguments), second.choices[0].message.content, usages


def with_gemini(served, stream):
    from google import genai

    client = genai.Client(api_key=TOKEN, vertexai=False, http_options={"base_url": served.url})
    contents = [{"role": "user", "parts": [{"text": "Go"}]}]

    def turn():
        options = {"model": served.model.name, "contents": contents}
        options["config"] = {"tools": [{"function_declarations": [{"name": "shell", "parameters_json_schema": SHELL}]}]}
        models = client.models
        return list(models.generate_content_stream(**options)) if stream else [models.generate_content(**options)]

    first = turn()[-1]
    contents.append(first.candidates[0].content)
    contents.append({"role": "user", "parts": [{"function_response": {"name": "shell", "response": {"out": "green"}}}]})
    second = turn()
    totals = [chunk.usage_metadata for chunk in (first, second[-1])]
    usages = [(usage.prompt_token_count, usage.candidates_token_count) for usage in totals]
    return first.function_calls[0].args, "".join(chunk.text for chunk in second), usages


CLIENTS = {"anthropic": with_anthropic, "openai": with_responses, "openai-chat": with_chat, "google": with_gemini}


@pytest.mark.filterwarnings("ignore:The model .* is deprecated")
@pytest.mark.parametrize("source", ["script", "provider"])
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("api", APIS)
def test_a_tool_round_trip_is_answered_and_metered(user, api, stream, source):
    script = user.script({"when": {"step": 1, "last": "green"}, "say": FINAL}, {"shell": COMMAND})
    with contextlib.ExitStack() as stack:
        provider = stack.enter_context(Provider(script, cached_share=0.5))
        served = stack.enter_context(serving(script) if source == "script" else through(provider, api))
        arguments, text, usages = CLIENTS[api](served, stream)

    assert (arguments, text) == ({"command": COMMAND}, FINAL)
    evidence = served.evidence
    assert (evidence.requests, evidence.metered, evidence.models) == (2, True, (served.model.name,))
    assert (evidence.input_tokens, evidence.output_tokens) == tuple(map(sum, zip(*usages, strict=True)))
    assert (evidence.warnings, evidence.last_error, evidence.fatal) == ((), None, None)
    if source == "script":
        assert evidence.cost_usd is None
    else:
        assert evidence.input_tokens == provider.input_tokens
        assert evidence.cached_tokens == provider.cached_tokens > 0
        assert evidence.cost_usd > 0
