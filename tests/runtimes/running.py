"""A run of a catalogue runtime against the stand-in provider."""

from terret.runtimes.catalogue import CATALOGUE
from tests.support.provider import Provider

MODELS = {"anthropic": "claude-sonnet-4-5", "openai": "gpt-5.5", "openai-chat": "local", "google": "gemini-2.5-pro"}


def run_on(name, user, folder, *options, steps=(), prompt="Go", api=None, model=None, code=0):
    """Returns the receipt and the provider."""
    api = api or CATALOGUE[name].apis[0]
    with Provider(user.steps(*steps), workspace=str(folder)) as provider:
        words = ("run", prompt, "--runtime", name, "--model", f"{api}:{model or MODELS[api]}", *options)
        return user.json(*words, cwd=folder, env=provider.env(api), code=code), provider
