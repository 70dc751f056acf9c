"""What the user typed to name a model: its spec and its base URLs."""

import os
import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from crosslens.core import InputError
from crosslens.core.errors import join_names, unknown
from crosslens.core.plugins import plugin_names

_URL_VARIABLES = {
    "openai": "OPENAI_BASE_URL",
    "azure": "AZURE_OPENAI_ENDPOINT",
    "anthropic": "ANTHROPIC_BASE_URL",
    "google": "GOOGLE_GEMINI_BASE_URL",
}


def split_spec(spec: str) -> tuple[str, str]:
    """`openai/Qwen/Qwen3-VL` as its provider, in lower case, and its model's name."""
    spec = spec.strip()
    provider, slash, name = spec.partition("/")
    providers = plugin_names("provider")
    if provider.lower() in providers:
        if not name:
            raise InputError(f"The model {spec!r} has no name. Write it as {provider}/NAME.")
        return provider.lower(), name
    cause = (
        unknown("provider", provider, providers)
        if provider and slash
        else f"The model {spec!r} names no provider. Choose from: {join_names(providers)}."
    )
    raise InputError(
        f"{cause} For a model on a server such as vLLM, write openai/{spec} and give --base-url; "
        f"to run it in this process, write hf/{spec}."
    )


def plain_spec(spec: str) -> str:
    """As it is stored, so that `OpenAI/NAME` and `openai/NAME` are one model."""
    return "/".join(split_spec(spec))


def urls_of(provider: str, base_urls: str | Sequence[str]) -> list[str]:
    """The given URLs, else the one in the provider's usual variable. Empty for its own host."""
    typed = [base_urls] if isinstance(base_urls, str) else list(base_urls)
    if not typed and (ambient := os.environ.get(_URL_VARIABLES.get(provider, ""))):
        typed = [ambient]
    return list(dict.fromkeys(map(_completed, typed)))


def hide_credentials(url: str) -> str:
    """A URL without the parts that may hold a key."""
    return re.sub(r"^(\w+://)?(?:.*@)?([^?#]*).*", r"\1\2", url, flags=re.DOTALL)


def _completed(typed: str) -> str:
    url = typed.strip()
    try:
        if "://" not in url:
            # Only a public name on its default port is likely to have a certificate.
            bare = urlsplit(f"//{url}")
            public = re.search(r"\.[a-z]+$", bare.hostname or "") and bare.port in (None, 443)
            url = f"{'https' if public else 'http'}://{url}"
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:  # a port that is not a number
        valid = False
    if not valid or re.search(r"\s|,https?:", url):
        raise InputError(
            f"{hide_credentials(typed)!r} is not a base URL. Write one such as "
            "http://127.0.0.1:8000/v1, and repeat --base-url for each replica."
        )
    return parts._replace(path=parts.path.rstrip("/"), fragment="").geturl()
