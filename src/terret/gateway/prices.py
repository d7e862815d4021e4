"""List prices, from the data that genai-prices ships. Nothing is fetched."""

import contextlib
from collections.abc import Callable

from terret.gateway.apis import Api
from terret.gateway.usage import Usage

Price = Callable[[Usage], float]
"""US dollars for one request."""

_NO_CACHED_MEDIA = {f"cache_{kind}_read_tokens": 0 for kind in ("audio", "image", "video")}


def find_price(api: Api, url: str, name: str) -> Price | None:
    """The price at the provider that `url` names. An unknown URL counts as a proxy to the API's owner."""
    import genai_prices
    from genai_prices.data_snapshot import get_snapshot

    snapshot = get_snapshot()
    try:
        provider = snapshot.find_provider(None, None, url)
    except LookupError:
        provider = snapshot.find_provider(None, api.removesuffix("-chat"), None)
    try:
        _, listed = snapshot.find_provider_model(name, provider, None, None)
    except LookupError:
        return None

    def listed_price(tier: str, **tokens: int) -> float:
        context = {"speed" if provider.id == "anthropic" else "service_tier": tier} if tier else None
        return float(listed.calc_price(genai_prices.Usage(**tokens), provider, price_context=context).total_price)

    def price(usage: Usage) -> float:
        tokens = {"input_tokens": usage.input, "output_tokens": usage.output, "cache_read_tokens": usage.cache_read}
        long, surcharge = usage.cache_write_long, 0.0
        if api == "anthropic":
            tokens |= {"cache_write_tokens": usage.cache_write, "cache_write_1h_tokens": long}
        else:
            # The list has no rate for OpenAI's longer writes. Its notes give it as twice that of plain input.
            tokens |= {"cache_write_tokens": usage.cache_write - long}
            surcharge = long and listed_price(usage.tier, input_tokens=usage.input) * long / usage.input
        if usage.media:
            # A part that is not reported must be named as nothing. Parts that exceed their total are ignored.
            with contextlib.suppress(ValueError):
                return listed_price(usage.tier, **tokens, **_NO_CACHED_MEDIA | dict(usage.media)) + surcharge
        return listed_price(usage.tier, **tokens) + surcharge

    # An entry without token prices is as good as none: it would report a paid model as free.
    return price if price(Usage(input=1000, output=1000)) > 0 else None
