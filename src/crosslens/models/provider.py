"""All the facts about one kind of model. No other module knows a provider by its name."""

import math
import os
import secrets
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal
from urllib.parse import urlsplit

from crosslens.core import (
    Connection,
    Generation,
    InputError,
    Model,
    StopError,
    TransientError,
    Usage,
)
from crosslens.core.files import parse_as
from crosslens.core.identity import UNNAMED, Weights, compare_weights, describe_changes
from crosslens.core.options import ServerOptions
from crosslens.core.progress import notify
from crosslens.models.keys import read_key, read_named_key, refuse_missing_key
from crosslens.models.limits import MEGABYTE, Limits
from crosslens.models.prices import FLEX_SHARE, Price, look_up_price, parse_prices
from crosslens.models.software import Software
from crosslens.models.spec import complete_url
from crosslens.models.tokens import Size, count_squares

_CHARACTERS_PER_TOKEN = 4
_TOKENS_PER_TURN = 10
_REPLY_COUNTS = ("n", "best_of", "num_return_sequences", "candidateCount", "candidate_count")


@dataclass(frozen=True, slots=True)
class CacheRule:
    """When a paid API reads a prefix from its cache, at a lower price."""

    least_tokens: int
    bills_writes: bool


class Provider(ABC):
    """One model at its address. Making one checks the names, and neither loads nor sends.

    Subclass it, and name the class in the entry point group `crosslens.providers`. Only `connect`
    has to be written. `self.name` is what follows the slash in the spec.
    """

    url_variable: ClassVar[str] = ""
    """The environment variable that holds the address, where `--base-url` is not given."""
    key_variable: ClassVar[str] = ""
    """The environment variable that holds the key, where `--api-key-env` is not given."""
    host: ClassVar[str] = ""
    """The host, or the domain, of its maker's own service. Without one, a provider that has a
    `url_variable` needs an address."""
    in_process: ClassVar[bool] = False
    """Whether it runs on this machine's own processors, and so takes no address and is free."""
    is_identifiable: ClassVar[bool] = False
    """Whether its name and `identify` tell its weights. If not, resuming needs `--revision`."""
    is_trainable: ClassVar[bool] = False
    """Whether its name is that of a transformers checkpoint, which `adapt` can train."""
    takes_video: bool = False
    """Whether a request may hold `VideoContent`. It may differ from model to model."""
    field_names: ClassVar[Mapping[str, str]] = {}
    """How its requests spell the fields of `Generation`, where that differs."""
    prefix_cache: Literal["shared", "per slot", "none"] = "shared"
    """Which requests can read the work done on an earlier one's prefix. "per slot" means only the
    next one in the same slot, so requests that begin alike had best go one after another."""
    cache_rule: CacheRule | None = None
    has_flex_tier: ClassVar[bool] = False

    def __init__(self, spec: str, server: ServerOptions) -> None:
        self.spec, self.server = spec, server
        self.kind, _, self.name = spec.partition("/")
        if self.in_process and server.base_url:
            raise InputError(
                f"{spec} runs in this process and takes no --base-url. For a model on that "
                f"server, write openai/{self.name}."
            )
        self.tier = server.tier
        if self.tier not in (None, "flex"):
            raise InputError(f"There is no --tier {self.tier}. Give flex, or leave it out.")
        if self.tier and not self.has_flex_tier:
            raise InputError(f"{spec} has no flex tier. OpenAI and Google have one.")
        self._is_discounted = bool(self.tier)
        typed = server.base_url or filter(None, [os.environ.get(self.url_variable)])
        self.urls = list(dict.fromkeys(map(complete_url, typed)))
        self.usual_concurrency = 16
        self.is_unnamed = not (server.revision or self.is_identifiable)
        """Whether nothing tells its weights, so that its revision is made up."""
        revision = UNNAMED + secrets.token_hex(3) if self.is_unnamed else server.revision
        self.weights: dict[str, Any] = {"revision": revision} if revision else {}
        """What is known of the weights so far. Every server has to agree with it."""
        self.confirmed: set[str | None] = set()
        """The addresses that have agreed since they were last away."""
        self.software: dict[str | None, Software] = {}
        """What runs at each address that has told `identify`."""
        self.measured_tokens: Mapping[Size, float] = {}
        """What probes have found a frame to cost, by its size."""

    @property
    def is_hosted(self) -> bool:
        """Whether it is on its maker's own service, and not on a server of someone's choice."""
        hosts = [f".{urlsplit(url).hostname}" for url in self.urls]
        return bool(self.host) and all(host.endswith(f".{self.host}") for host in hosts)

    @property
    def addresses(self) -> Sequence[str | None]:
        """One for each replica. None stands for its maker's own service, or for this process."""
        if self.url_variable and not (self.urls or self.host):
            raise InputError(
                f"{self.spec} needs its server's address. Give --base-url, or set "
                f"{self.url_variable}."
            )
        return [*self.urls] or [None]

    def read_key(self) -> str:
        """Return the key that `connect` is given, or "" for none.

        The key for its maker's own service goes to no other server, unless the user names it.
        """
        named = self.server.api_key_env
        if self.in_process or named == "":  # "" means that the usual variable holds a judge's key
            return ""
        if named:
            return read_named_key(named)
        if not self.key_variable or (self.host and not self.is_hosted):
            return ""
        if not (key := read_key(self.key_variable)) and self.is_hosted:
            raise refuse_missing_key(self.key_variable)
        return key

    @abstractmethod
    def connect(self, connection: Connection) -> Model:
        """Open one replica, or load the weights."""

    def check(self) -> None:  # noqa: B027
        """Raise `InputError` for a missing key or package, before anything is paid for."""

    def identify(self, url: str | None) -> Weights:
        """Tell which weights answer at an address, as JSON values by name.

        It may raise `TransientError`, and gets its key from `read_key`.
        """
        return {}

    def describe_code(self) -> str | None:
        """Return a digest of the user's own code, if the model is that. It comes after `check`."""
        return None

    def find_limits(self) -> Limits:
        """Return the limits that the service publishes."""
        return Limits()

    def find_price(self, tier: str | None = None) -> Price | None:
        """Return the listed price. `tier` is given only to a provider that `has_flex_tier`."""
        if self.in_process:
            return lambda usage: 0.0
        return look_up_price(self.kind, self.name, tier=tier)

    def count_image_tokens(self, width: int, height: int, detail: str | None) -> float:
        """Most open models spend a token on each square of 28 px."""
        return 64 if "smolvlm" in self.name.lower() else count_squares(width, height, 28)

    def count_frame_tokens(self, width: int, height: int, detail: str | None) -> float:
        """Count a frame inside a video. Qwen's models take two frames for the price of one."""
        tokens = self.count_image_tokens(width, height, detail)
        return tokens / 2 if "qwen" in self.name.lower() else tokens

    def adjust(self, generation: Generation) -> Generation:
        """Return the settings as they will be sent. A further field wins over its namesake."""
        extra = dict(generation.extra)
        for name in _REPLY_COUNTS:
            if extra.get(name) not in (None, 1):
                raise InputError(
                    f"--extra-body {name}={extra[name]} would pay for replies that are not read. "
                    f"For a majority vote, use --samples {extra[name]}."
                )
        own = {name: name for name in ("max_tokens", "temperature", "top_p", "reasoning_effort")}
        own |= {theirs: ours for ours, theirs in self.field_names.items()}
        moved = {own[name]: extra.pop(name) for name in own if name in extra}
        return (
            parse_as(Generation, asdict(generation) | moved | {"extra": extra}, "--extra-body")
            if moved
            else generation
        )

    @cached_property
    def limits(self) -> Limits:
        """The published limits, with the user's in their place. 0 lifts a limit."""
        limits, server = self.find_limits(), self.server
        if server.max_images is not None:
            limits = replace(limits, max_images=server.max_images or None)
        if server.max_request_mb is not None:
            limits = replace(limits, max_bytes=round(server.max_request_mb * MEGABYTE) or None)
        return limits

    def choose_price(self, given: Mapping[str, str]) -> Price | None:
        """Return the user's price, else the listed one, else None, at the tier in use."""
        standard, flex = self.find_prices(given) if self.tier else (None, None)
        if standard and flex:
            return lambda usage: (flex if self._is_discounted else standard)(usage)
        return parse_prices(given).get(self.spec) or self.find_price()

    def find_prices(self, given: Mapping[str, str]) -> tuple[Price | None, Price | None]:
        """Return the standard tier's price and the flex tier's. The user's is a standard one."""
        own = parse_prices(given).get(self.spec)
        if not ((standard := own or self.find_price()) and self.has_flex_tier):
            return standard, None
        listed = None if own else self.find_price("flex")
        if listed and listed(Usage(1000)) != standard(Usage(1000)):
            return standard, listed
        return standard, lambda usage: FLEX_SHARE * standard(usage)

    def learn_tier(self, served: object) -> None:
        """Take the tier that a reply says it was served at, if it says so."""
        if self._is_discounted and served and "flex" not in str(served).lower():
            self._is_discounted = False
            notify(f"{self.spec} was served at the tier {served!r}, so full prices are counted.")

    def estimate_tokens(
        self, text_bytes: int, sizes: Iterable[Size], detail: str | None, as_video: bool = False
    ) -> int:
        """Estimate the input tokens of one request."""
        count = self.count_frame_tokens if as_video else self.count_image_tokens
        images = sum(
            n * (self.measured_tokens.get(size) or count(*size, detail))
            for size, n in Counter(sizes).items()
        )
        return math.ceil(images + text_bytes / _CHARACTERS_PER_TOKEN) + _TOKENS_PER_TURN

    def confirm(self, url: str | None) -> None:
        """Hold the weights at an address to those known so far, if it can be asked now."""
        if url not in self.confirmed:
            with suppress(TransientError):
                self.learn(self.identify(url))
                self.confirmed.add(url)

    def confirm_all(self) -> Weights:
        """Return what every address that answers says of its weights."""
        for url in self.addresses:
            self.confirm(url)
        return self.weights

    def learn(self, found: Weights) -> None:
        """Add to what is known of the weights. Raises `StopError` if it says otherwise."""
        merged = {**found, **self.weights}
        if changes := compare_weights(self.weights, {**self.weights, **found}):
            raise StopError(
                f"Other weights are answering: {'; '.join(describe_changes(changes))}. Serve "
                "the same ones at every address, and give other weights another --out."
            )
        self.weights = merged
