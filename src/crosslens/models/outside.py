"""Providers from other packages, and holding their code to the types that we rely on."""

import inspect
import math
import os
from collections.abc import Callable, Mapping
from typing import Any, SupportsFloat

import orjson

from crosslens.core import Connection, Generation, InputError, Model, Usage
from crosslens.core.hooks import WrongReturn, call_hook, expect, guard_hooks
from crosslens.core.options import ServerOptions
from crosslens.models.keys import redact, secrets_in
from crosslens.models.limits import Limits
from crosslens.models.prices import Price
from crosslens.models.provider import Provider


class PlugInProvider(Provider):
    """Stands for a plug-in that is only a class with `reply` and `close`."""

    prefix_cache = "none"

    def __init__(self, spec: str, server: ServerOptions, build: Callable[..., Model]) -> None:
        super().__init__(spec, server)
        self._build = build
        lacking = [name for name in ("reply", "close") if not hasattr(build, name)]
        if lacking and inspect.isclass(build):
            raise InputError(f"The provider {self.kind!r} lacks `{lacking[0]}`.")

    def connect(self, connection: Connection) -> Model:
        model: Model = call_hook(
            self.spec,
            lambda: self._build(self.name, connection),
            _check_model,
            lambda text: _hide_keys(self, text),
        )
        return model


def guard_provider(kind: type[Provider]) -> type[Provider]:
    """Have a plug-in's exception, or a value of the wrong type, raise an error that names it."""
    checks = {
        "__init__": None,
        "check": None,
        "connect": _check_model,
        "identify": _check_weights,
        "describe_code": expect(str | None, "text or None"),
        "find_limits": expect(Limits, "Limits"),
        "find_price": _check_price,
        "count_image_tokens": _check_amount,
        "count_frame_tokens": _check_amount,
        "adjust": expect(Generation, "a Generation"),
    }
    guard_hooks(kind, checks, _hide_keys)
    return kind


def _hide_keys(provider: Provider, text: str) -> str:
    server = getattr(provider, "server", ServerOptions())  # `__init__` may not have got so far
    variable = server.api_key_env or provider.key_variable
    return redact(text, secrets_in(getattr(provider, "urls", ()), variable))


def _check_model(model: Any) -> Any:
    if not (hasattr(model, "reply") and hasattr(model, "close")):
        raise WrongReturn("an object that has `reply` and `close`")
    guard_hooks(type(model), {"close": None})
    return model


def _check_weights(weights: Any) -> Any:
    """Return them as a run stores them, or a tuple would differ from its own stored list."""
    facts = dict(expect(Mapping, "a dict of JSON values by name")(weights))
    return orjson.loads(orjson.dumps(facts, default=os.fspath, option=orjson.OPT_NON_STR_KEYS))


def _check_price(price: Any) -> Price | None:
    if price is None:
        return None
    expect(Callable, "a function from a Usage to dollars, or None")(price)

    def checked(usage: Usage) -> float:
        return float(call_hook("find_price()(usage)", lambda: price(usage), _check_amount))

    return checked


def _check_amount(amount: Any) -> float:
    """A cost of NaN would compare as within any `--max-cost`."""
    if not (isinstance(amount, SupportsFloat) and 0 <= float(amount) < math.inf):
        raise WrongReturn("a number, 0 or more")
    return float(amount)
