"""What the providers behind an HTTP API share: a key, and how it reaches the server."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from crosslens.core import Connection, Reply, Request
from crosslens.models._transport.wire import Endpoint
from crosslens.models.failures import Filtered
from crosslens.models.keys import read_key, read_named_key, refuse_missing_key
from crosslens.models.provider import Provider


class HttpProvider(Provider):
    is_identifiable = True  # a service names its weights, and a server may tell more
    key_headers: ClassVar[Mapping[str, tuple[str, str]]]
    """For each variable that may hold the key, the header that takes it and the key's prefix."""
    headers: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def find_root(self, url: str) -> str:
        """Turn an address as people type it into the root that paths are added to."""

    def check(self) -> None:
        self.read_key_headers()

    def open_endpoint(self, connection: Connection, headers: Mapping[str, str] = {}) -> Endpoint:
        root = self.find_root(connection.base_url or f"https://{self.host}")
        # A key that was named for this very server need not wait to be asked for.
        needs_key = self.is_hosted or bool(self.server.api_key_env)
        return Endpoint(
            root, connection, self.read_key_headers(), needs_key, {**self.headers, **headers}
        )

    def read_key_headers(self) -> dict[str, str]:
        known, named = self.key_headers, self.server.api_key_env
        if named == "":  # the usual variable holds a judge's key
            return {}
        if named:
            header, prefix = known.get(named) or next(iter(known.values()))
            return {header: prefix + read_named_key(named)}
        for variable, (header, prefix) in known.items():
            if key := read_key(variable):
                return {header: prefix + key}
        if self.is_hosted:
            raise refuse_missing_key(next(iter(known)))
        return {}


@dataclass(frozen=True, slots=True)
class HttpModel:
    """A model that needs nothing but its endpoint. `ask` makes one attempt."""

    ask: Callable[[Endpoint, Request], Reply]
    endpoint: Endpoint

    def reply(self, request: Request) -> Reply:
        try:
            return self.ask(self.endpoint, request)
        except Filtered:
            return Reply("", "refused")

    def close(self) -> None:
        self.endpoint.close()
