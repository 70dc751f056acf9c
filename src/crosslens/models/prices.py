"""What tokens cost: the user's figures, else the data that ships with genai-prices."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from crosslens.core import InputError, Usage
from crosslens.models.spec import split_spec

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

Price = Callable[[Usage], float]
"""The dollars for one request. Some rates rise with its length, so do not price a sum."""

CACHE_WRITE_SURCHARGE = 0.25
"""What OpenAI and Anthropic add to the price of input that they write to their caches."""

FLEX_SHARE = 0.5
"""What the flex tier costs, as a share of the standard one, where no rates of its own are known."""


def parse_prices(given: Mapping[str, str]) -> dict[str, Price]:
    """Turn texts of "INPUT,OUTPUT" dollars per million tokens into prices, by spec."""
    return {"/".join(split_spec(spec)): _flat_price(spec, rates) for spec, rates in given.items()}


def look_up_price(
    kind: str, name: str, url: str | None = None, tier: str | None = None
) -> Price | None:
    """Find a model in the catalogue, under its provider or under the service at `url`."""
    if not _calculate(kind, name, url):
        return None

    def price(usage: Usage) -> float:
        listing = _calculate(kind, name, url, usage, tier)
        assert listing is not None
        if usage.cache_write_tokens and not listing.model_price.cache_write_mtok:
            extra = round(usage.cache_write_tokens * CACHE_WRITE_SURCHARGE)
            return price(
                replace(usage, input_tokens=usage.input_tokens + extra, cache_write_tokens=0)
            )
        return float(listing.total_price)

    return price


def context_tokens(provider: str, name: str) -> int | None:
    listing = _calculate(provider, name)
    return listing.model.context_window if listing else None


def _calculate(
    provider: str,
    name: str,
    url: str | None = None,
    usage: Usage | None = None,
    tier: str | None = None,
) -> "PriceCalculation | None":
    import genai_prices

    usage = usage or Usage()
    tokens = genai_prices.Usage(
        input_tokens=max(usage.input_tokens, usage.cached_tokens + usage.cache_write_tokens),
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    context = {"service_tier": tier} if tier else None
    try:
        if url:
            return genai_prices.calc_price(
                tokens, name, provider_api_url=url, price_context=context
            )
        name = name.removeprefix("models/")
        return genai_prices.calc_price(tokens, name, provider_id=provider, price_context=context)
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

    def price(usage: Usage) -> float:
        sent = usage.input_tokens + CACHE_WRITE_SURCHARGE * usage.cache_write_tokens
        return (sent * per_input + usage.output_tokens * per_output) / 1e6

    return price
