"""From what the user called a model to its provider."""

import inspect
import os
from dataclasses import replace
from typing import Any

from crosslens.core import InputError
from crosslens.core.code import name_of
from crosslens.core.options import RunOptions, ServerOptions
from crosslens.core.plugins import load_plugin
from crosslens.models.outside import PlugInProvider, guard_provider
from crosslens.models.provider import Provider
from crosslens.models.providers.python import PythonProvider
from crosslens.models.spec import split_spec

ModelLike = Any
"""A spec such as "openai/NAME", a function of a request, or an object that has `reply_batch`."""


def find_provider(model: ModelLike, server: ServerOptions | None = None) -> Provider:
    """Return the provider of a spec or a Python object. Nothing is loaded or sent."""
    server = server or ServerOptions()
    if not isinstance(model, str):
        return PythonProvider(f"py/{name_of(model)}", server, model)
    kind, name = split_spec(model)
    found = load_plugin("provider", kind)
    if inspect.isclass(found) and issubclass(found, Provider):
        if inspect.isabstract(found):
            raise InputError(
                f"The provider {kind!r} lacks `connect(connection)`, which returns the object "
                "that has `reply` and `close`."
            )
        return guard_provider(found)(f"{kind}/{name}", server)
    return PlugInProvider(f"{kind}/{name}", server, found)


def locate_helper(spec: str, own: ServerOptions, model: Provider | None) -> ServerOptions:
    """Return the server of a judge, or of another model that works beside the one under test.

    One of the model's provider shares its server, unless it is given another. That way replies go
    to a third party, and cost money, only when the user has said so.
    """
    kind, _, name = spec.strip().partition("/")
    if own.base_url or model is None or kind.lower().removesuffix("-embed") != model.kind:
        return own
    if f"{kind.lower()}/{name}" != model.spec and os.environ.get(model.url_variable):
        return own
    key = own.api_key_env or model.server.api_key_env or None
    return replace(own, base_url=model.server.base_url, api_key_env=key)


def find_model(model: ModelLike, options: RunOptions) -> Provider:
    """Return the provider of the model under test, without any key that is a judge's."""
    provider = find_provider(model, options)
    if options.api_key_env or options.judge_api_key_env or provider.is_hosted:
        return provider
    for judge in options.judge:
        if judge.strip().partition("/")[0].lower().removesuffix("-embed") == provider.kind:
            server = locate_helper(judge, options.judge_server, provider)
            if find_provider(provider.spec, server).is_hosted:
                return find_provider(model, replace(options, api_key_env=""))
    return provider
