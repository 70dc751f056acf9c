"""What the user typed to name a model: its spec and its base URLs."""

import re
from urllib.parse import urlsplit

from crosslens.core import InputError
from crosslens.core.errors import join_names, unknown
from crosslens.core.plugins import plugin_names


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


def hide_credentials(url: str) -> str:
    """A URL without the parts that may hold a key."""
    return re.sub(r"^(\w+://)?(?:.*@)?([^?#]*).*", r"\1\2", url, flags=re.DOTALL)


def complete_url(typed: str) -> str:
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
