"""`open_model`: a provider's single attempts, made into a model that can be left overnight."""

import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from crosslens.core import (
    Connection,
    CrosslensError,
    InputError,
    Model,
    QuestionError,
    Reply,
    Request,
    StopError,
    TransientError,
)
from crosslens.core.errors import require
from crosslens.core.plugins import load_plugin
from crosslens.core.progress import notify
from crosslens.models._transport.replicas import Replica, Replicas
from crosslens.models._transport.streak import Streak
from crosslens.models._transport.truncation import TruncationCheck
from crosslens.models.budget import Budget, Meter
from crosslens.models.failures import TimedOut, TooLarge, Unavailable, UnsupportedSetting
from crosslens.models.keys import redact, secrets_in
from crosslens.models.limits import Limits, limits_of
from crosslens.models.prices import price_of
from crosslens.models.spec import hide_credentials, split_spec, urls_of
from crosslens.models.tokens import images_that_fit

FIRST_PAUSE_SECONDS = 0.1
RATE_LIMITED_SECONDS = 120.0
"""A rate limit that lets nothing through for this long is a quota, and stops the run."""

_STRIKES = 7
_STRIKES_PER_TIMEOUT = 3
_STRIKES_TO_BE_STUCK = 4
_RATE_LIMITS = 30
_LONGEST_PAUSE_SECONDS = 20.0
_LONGEST_RETRY_AFTER_SECONDS = 600.0
_SHORTEST_KEY_IN_A_REPLY = 16

_EXTRAS = {
    "anthropic": ("anthropic", "anthropic"),
    "google": ("google", "google.genai"),
    "hf": ("local", "torch", "torchvision", "transformers"),
}


def open_model(
    spec: str,
    base_urls: Sequence[str] = (),
    *,
    concurrency: int = 16,
    timeout_seconds: float = 600.0,
    budget: Budget | None = None,
    limits: Limits | None = None,
    build: Callable[[str, Connection], Model] | None = None,
) -> Model:
    """The model that `spec` names, served by the replicas at `base_urls`. Nothing is sent yet.

    Its `reply` retries what may pass, and raises only `QuestionError` and `StopError`. `build`
    stands in for the provider's class, to give another endpoint of its servers the same care.
    """
    if concurrency < 1 or not 0 < timeout_seconds < math.inf:
        raise InputError("--concurrency and --timeout must be above 0.")
    provider, name = split_spec(spec)
    if provider in _EXTRAS:
        require(*_EXTRAS[provider])
    urls = urls_of(provider, base_urls)
    budget = budget or Budget()
    meter = Meter(spec, price_of(spec, urls, budget.prices), budget)
    limits = limits or limits_of(spec, urls)
    connection = Connection(None, concurrency, timeout_seconds)
    build = build or load_plugin("provider", provider)
    models = [
        (build(name, replace(connection, base_url=url)), hide_credentials(url)) for url in urls
    ]
    replicas = Replicas(models or [(build(name, connection), spec)], connection)
    return _ReliableModel(spec, replicas, meter, limits, secrets_in(urls))


class _ReliableModel:
    def __init__(
        self, spec: str, replicas: Replicas, meter: Meter, limits: Limits, secrets: Sequence[str]
    ) -> None:
        self._spec, self._replicas, self._meter = spec, replicas, meter
        self._limits, self._secrets = limits, secrets
        self._streak = Streak()
        self._truncation = TruncationCheck()
        self._unsupported: frozenset[str] = frozenset()

    def reply(self, request: Request) -> Reply:
        try:
            with self._streak.watching():
                self._limits.check(request)
                reply = self._with_retries(request)
                self._truncation.check(request, reply.usage)
        except StopError as error:
            self._replicas.stop(str(error))
            error.args = (f"{self._spec}: {error}",)
            raise
        except OSError as error:
            raise QuestionError(f"An image of the request cannot be read: {error}") from error
        text, reasoning = (
            redact(said, self._secrets, _SHORTEST_KEY_IN_A_REPLY)
            for said in (reply.text, reply.reasoning)
        )
        return replace(reply, text=text, reasoning=reasoning)

    def close(self) -> None:
        self._replicas.close()
        self._meter.close()
        self._streak.close()

    def _with_retries(self, request: Request) -> Reply:
        started_at = time.monotonic()
        strikes = rate_limits = attempts = 0
        replica: Replica | None = None
        while True:
            unsupported = self._unsupported
            stuck = (
                strikes >= _STRIKES_TO_BE_STUCK - 1 and self._replicas.last_reply_at < started_at
            )
            replica, outcome, excused = self._attempt(
                _without(request, unsupported), replica, started_at if stuck else None
            )
            attempts += 1
            if isinstance(outcome, Reply):
                return outcome
            if isinstance(outcome, UnsupportedSetting) and self._drop(
                outcome, request, unsupported
            ):
                continue
            if isinstance(outcome, TooLarge) and outcome.tokens:
                tokens, context = outcome.tokens
                room = context - (request.generation.max_tokens or 0)
                outcome.fitting_images = images_that_fit(request, tokens, room)
            if not isinstance(outcome, TransientError):
                raise outcome from None  # its cause may quote a key
            if excused:
                continue
            if outcome.overloaded and not isinstance(outcome, Unavailable):
                rate_limits += 1
                starved = time.monotonic() - max(started_at, self._replicas.last_reply_at)
                if starved > RATE_LIMITED_SECONDS and rate_limits >= 4:
                    raise StopError(f"No request got through for {starved:.0f} s. {outcome}")
            else:
                strikes += _STRIKES_PER_TIMEOUT if isinstance(outcome, TimedOut) else 1
            if strikes >= _STRIKES or rate_limits >= _RATE_LIMITS:
                raise QuestionError(f"{outcome} Gave up after {attempts} attempts.")
            self._replicas.sleep(_pause_seconds(outcome, max(strikes, rate_limits)))

    def _attempt(
        self, request: Request, avoid: Replica | None, stuck: object
    ) -> tuple[Replica, Reply | CrosslensError, bool]:
        """Where it went, how it ended, and whether that server's absence excuses it."""
        hold = self._meter.reserve(request)
        usage, error = None, None
        try:
            replica = self._replicas.take(request.affinity, avoid)
            sent_at = time.monotonic()
            try:
                reply = replica.model.reply(request)
                usage = self._meter.priced(request, reply)
            except Exception as raised:
                error = self._sorted(raised)
            finally:
                excused = self._replicas.give_back(replica, sent_at, error, stuck)
        finally:
            self._meter.settle(hold, usage, lost=isinstance(error, TimedOut))
        if error is not None:
            return replica, error, excused
        assert usage is not None
        return replica, replace(reply, usage=usage), False

    def _sorted(self, raised: Exception) -> CrosslensError:
        """Whatever a provider raised, as one of our errors with no key in it."""
        if self._replicas.stopped and not isinstance(raised, CrosslensError):
            return StopError(self._replicas.stopped)  # its client was closed under it
        if isinstance(raised, QuestionError | StopError):
            error: CrosslensError = raised
        elif isinstance(raised, CrosslensError):
            error = StopError(str(raised))
        else:
            error = QuestionError(f"{type(raised).__name__}: {raised}")
        error.args = (redact(str(error), self._secrets),)
        return error

    def _drop(self, error: UnsupportedSetting, request: Request, left_out: frozenset[str]) -> bool:
        """Stop sending a sampling setting that the model refuses. False if that cannot help."""
        setting = error.setting
        if setting == "max_tokens" or setting in left_out:
            return False
        if getattr(request.generation, setting) is None:
            return False
        if setting not in self._unsupported:
            self._unsupported |= {setting}
            notify(f"{self._spec} takes no {setting}, so requests go without it.")
        return True


def _without(request: Request, settings: frozenset[str]) -> Request:
    unset: dict[str, Any] = dict.fromkeys(settings)
    return replace(request, generation=replace(request.generation, **unset)) if unset else request


def _pause_seconds(error: TransientError, failures: int) -> float:
    asked = error.wait_seconds or 0.0
    if asked > _LONGEST_RETRY_AFTER_SECONDS:
        raise StopError(f"The server asks for a wait of {asked / 60:,.0f} minutes. {error}")
    backoff = min(FIRST_PAUSE_SECONDS * 2.0 ** (failures - 1), _LONGEST_PAUSE_SECONDS)
    return max(asked, backoff * random.uniform(0.5, 1))
