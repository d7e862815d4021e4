"""List prices, from the data that genai-prices ships. Nothing is fetched."""

from collections.abc import Callable

from terret.gateway.apis import Api
from terret.gateway.usage import Usage

Price = Callable[[Usage], float]
"""US dollars for one request."""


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

    def price(usage: Usage) -> float:
        tokens = genai_prices.Usage(
            input_tokens=usage.input,
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
            cache_write_1h_tokens=usage.cache_write_1h,
        )
        context = {"speed" if provider.id == "anthropic" else "service_tier": usage.tier} if usage.tier else None
        return float(listed.calc_price(tokens, provider, price_context=context).total_price)

    # An entry without token prices is as good as none: it would report a paid model as free.
    return price if price(Usage(input=1000, output=1000)) > 0 else None
