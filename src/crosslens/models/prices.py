"""What tokens cost: the user's figures, else the data that ships with genai-prices."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from crosslens.core import InputError, Usage
from crosslens.models.spec import hide_credentials, split_spec, urls_of

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

Price = Callable[[Usage], float]
"""The dollars for one request. Some rates rise with its length, so do not price a sum."""


def price_of(
    spec: str, base_urls: Sequence[str] = (), prices: Mapping[str, str] | None = None
) -> Price | None:
    """None where no price is known, as for a server of one's own, whatever its model's name."""
    provider, name = split_spec(spec)
    given = {split_spec(key): _flat_price(key, rates) for key, rates in (prices or {}).items()}
    if (provider, name) in given:
        return given[provider, name]
    if provider == "hf":
        return lambda usage: 0.0
    urls = urls_of(provider, base_urls)
    # Behind any other provider's base URL is a gateway to that provider.
    url = hide_credentials(urls[0]) if provider == "openai" and urls else None
    # Public services use HTTPS, so a local server is spared loading the catalogue.
    if (url and urlsplit(url).scheme != "https") or not _listed(provider, name, url):
        return None

    def price(usage: Usage) -> float:
        listing = _listed(provider, name, url, usage)
        assert listing is not None
        return float(listing.total_price)

    return price


def context_tokens(provider: str, name: str) -> int | None:
    listing = _listed(provider, name)
    return listing.model.context_window if listing else None


def _listed(
    provider: str, name: str, url: str | None = None, usage: Usage | None = None
) -> "PriceCalculation | None":
    import genai_prices

    usage = usage or Usage()
    tokens = genai_prices.Usage(
        input_tokens=max(usage.input_tokens, usage.cached_tokens),
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cached_tokens,
    )
    try:
        if url:
            return genai_prices.calc_price(tokens, name, provider_api_url=url)
        return genai_prices.calc_price(tokens, name.removeprefix("models/"), provider_id=provider)
    except LookupError:
        return None


def _flat_price(spec: str, rates: str) -> Price:
    try:
        per_input, per_output = (float(rate.strip(" $")) for rate in re.split("[,;/]", rates))
    except ValueError:
        per_input = per_output = math.nan
    if not (0 <= per_input < math.inf and 0 <= per_output < math.inf):
        raise InputError(
            f"--price {spec}={rates} is not two numbers. Give dollars per million input and "
            f"output tokens, such as --price {spec}=2.5,10."
        )
    return lambda usage: (usage.input_tokens * per_input + usage.output_tokens * per_output) / 1e6
