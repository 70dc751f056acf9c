"""From the user's options to a connected model. Addresses come from this call alone."""

import os
from collections.abc import Sequence

from crosslens.core import Connection, InputError, Model, Usage
from crosslens.core.options import JudgeOptions, RunOptions, Spending, as_names
from crosslens.models import Budget, Limits, limits_of, open_model

_MOST_CONCURRENCY = 2048
_USUAL = Connection()


def concurrency_of(options: Spending) -> int:
    concurrency = options.get("concurrency", _USUAL.concurrency)
    if not 1 <= concurrency <= _MOST_CONCURRENCY:
        raise InputError(f"--concurrency must be from 1 to {_MOST_CONCURRENCY}, not {concurrency}.")
    return concurrency


def connection_of(options: Spending) -> Connection:
    if not (timeout := options.get("timeout", _USUAL.timeout_seconds)) > 0:
        raise InputError(f"--timeout must be above 0, not {timeout}.")
    return Connection(None, concurrency_of(options), timeout)


def budget_of(options: Spending, spent: Sequence[Usage] = ()) -> Budget:
    dollars = Usage.total(spent).dollars or 0.0
    return Budget(options.get("max_cost"), dollars, options.get("price", {}))


def connect(
    spec: str,
    base_urls: Sequence[str],
    options: Spending,
    budget: Budget,
    limits: Limits | None = None,
) -> Model:
    connection = connection_of(options)
    return open_model(
        spec,
        base_urls,
        concurrency=connection.concurrency,
        timeout_seconds=connection.timeout_seconds,
        budget=budget,
        limits=limits,
    )


def limits_for(spec: str, options: RunOptions) -> Limits:
    urls = as_names(options.get("base_url"))
    return limits_of(spec, urls, options.get("max_images"), options.get("max_request_mb"))


def connect_model(spec: str, options: RunOptions, budget: Budget) -> Model:
    """The model under test, as opposed to a judge."""
    urls = as_names(options.get("base_url"))
    return connect(spec, urls, options, budget, limits_for(spec, options))


def judge_urls(
    judge: str, options: JudgeOptions, model: str, model_urls: Sequence[str]
) -> Sequence[str]:
    """A judge of the model's provider shares its server unless it is given another.

    That way replies go to a third party, and cost money, only when the user has said so.
    """
    if named := as_names(options.get("judge_base_url")):
        return named
    judge, model = judge.strip().lower(), model.strip().lower()
    provider = judge.partition("/")[0].removesuffix("-embed")
    has_its_own = judge != model and os.environ.get(f"{provider.upper()}_BASE_URL")
    return model_urls if provider == model.partition("/")[0] and not has_its_own else ()
