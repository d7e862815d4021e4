"""One pydantic-ai model for each API of the gateway. Only the SDK in use is imported."""

import httpx2
from pydantic_ai.models import Model

from terret.runtimes.builtin.settings import Settings

_SILENCE_SECONDS = 600
# Anthropic requires a limit. Its models' own maximum would make every request reserve a large part of a budget.
_ANTHROPIC_OUTPUT_TOKENS = 32_000


def connect(settings: Settings) -> Model:
    """The SDKs' own retries are off, because `replies` retries for all of them alike."""
    # The gateway is on loopback, so a proxy that is set for the project's commands must not apply.
    http = httpx2.AsyncClient(trust_env=False, timeout=httpx2.Timeout(_SILENCE_SECONDS, connect=10))
    build = {"anthropic": _anthropic, "openai": _openai, "openai-chat": _openai, "google": _google}[settings.api]
    return build(settings, http)


def _anthropic(settings: Settings, http: httpx2.AsyncClient) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(base_url=settings.gateway_url, api_key=settings.token, http_client=http, max_retries=0)
    options = AnthropicModelSettings(
        anthropic_cache_tool_definitions=True, anthropic_cache_instructions=True, anthropic_cache_messages=True
    )
    profile = AnthropicProvider.model_profile(settings.model) or {}
    if isinstance(most := profile.get("anthropic_max_output_tokens"), int):
        options["max_tokens"] = min(most, _ANTHROPIC_OUTPUT_TOKENS)
    return AnthropicModel(settings.model, provider=AnthropicProvider(anthropic_client=client), settings=options)


def _openai(settings: Settings, http: httpx2.AsyncClient) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    client = AsyncOpenAI(base_url=f"{settings.gateway_url}/v1", api_key=settings.token, http_client=http, max_retries=0)
    provider = OpenAIProvider(openai_client=client)
    if settings.api == "openai":
        stateless = OpenAIResponsesModelSettings(openai_store=False, openai_prompt_cache_diagnostics=False)
        return OpenAIResponsesModel(settings.model, provider=provider, settings=stateless)
    # Without this, a stream that was cut passes for a whole reply.
    profile = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
    return OpenAIChatModel(settings.model, provider=provider, profile=profile)


def _google(settings: Settings, http: httpx2.AsyncClient) -> Model:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    provider = GoogleProvider(api_key=settings.token, base_url=settings.gateway_url, http_client=http)
    return GoogleModel(settings.model, provider=provider)
