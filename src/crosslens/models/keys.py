"""Keys come from the environment, and are taken out of whatever a server says back."""

import base64
import os
import re
from collections.abc import Sequence
from urllib.parse import parse_qsl, unquote, urlsplit

from crosslens.core import InputError

_SECRET_NAME = re.compile(r"(key|token|secret|password|sig|code)$", re.IGNORECASE)


def read_key(variable: str) -> str:
    """Return the key that a variable holds, or "" if it is not set."""
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a character that no key has. Set it again.")
    return key


def read_named_key(variable: str) -> str:
    """Return the key in a variable that the user named, which has to be set."""
    if not (key := read_key(variable)):  # the name is not repeated, since it may be the key itself
        raise InputError("The key's variable is not set. Give its name, and not the key.")
    return key


def refuse_missing_key(variable: str) -> InputError:
    """Return the error for a provider's own service whose usual variable is not set."""
    return InputError(
        f"{variable} is not set. Set it to your key, or give --base-url for a server of your own."
    )


def secrets_in(urls: Sequence[str], variable: str | None = None) -> list[str]:
    """What may be a key, in the environment or these URLs. The longest come first."""
    found = {
        value.strip()
        for name, value in os.environ.items()
        if name.endswith(("_API_KEY", "_TOKEN")) or name == variable
    }
    for parts in map(urlsplit, urls):
        found |= {value for name, value in parse_qsl(parts.query) if _SECRET_NAME.search(name)}
        if parts.username is not None:
            secret = parts.password or parts.username
            login = unquote(f"{parts.username}:{parts.password or ''}")
            found |= {secret, unquote(secret), base64.b64encode(login.encode()).decode()}
    return sorted(found, key=len, reverse=True)


def redact(text: str, secrets: Sequence[str], shortest: int = 4) -> str:
    """`shortest` spares stand-in keys such as "x", which are also parts of ordinary words."""
    for secret in secrets:
        if len(secret) >= shortest:
            text = text.replace(secret, "[key]")
    return text
