"""A provider's single attempts, made into a model that can be left overnight."""

import random
import secrets
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from crosslens.core import (
    Connection,
    CrosslensError,
    QuestionError,
    Reply,
    Request,
    StopError,
    TransientError,
    Usage,
)
from crosslens.core.code import describe_failure
from crosslens.core.identity import compare_weights
from crosslens.core.model import as_reply
from crosslens.core.progress import notify
from crosslens.models._transport.replicas import Replica, Replicas
from crosslens.models._transport.streak import Streak
from crosslens.models.budget import Hold, Meter
from crosslens.models.calls import Call, digest_probe, outline_messages
from crosslens.models.failures import (
    EmptyReply,
    GaveUp,
    TimedOut,
    TooLarge,
    Unavailable,
    UnsupportedSetting,
)
from crosslens.models.keys import redact, secrets_in
from crosslens.models.probes import Findings, Inspector, Tokenizing, count_prompt
from crosslens.models.provider import Provider
from crosslens.models.tokens import Size, images_that_fit

FIRST_PAUSE_SECONDS = 0.1
RATE_LIMITED_SECONDS = 120.0
"""A rate limit that lets nothing through for this long is a quota, and stops the run."""
FLEX_SECONDS = 3600.0
"""The flex tier turns requests away whenever it has no room, so it gets much longer."""

_STRIKES = 7
_STRIKES_PER_TIMEOUT = 3
_STRIKES_TO_BE_STUCK = 4
_EMPTY_REPLIES = 3
_RATE_LIMITS = 30
_LONGEST_PAUSE_SECONDS = 20.0
_PROBE_ATTEMPTS = 3
_LONGEST_RETRY_AFTER_SECONDS = 600.0
_SHORTEST_KEY_IN_A_REPLY = 16


Record = Callable[[Call], None]


class Client:
    """The replicas of one model. Every attempt is charged, timed and handed to `record`."""

    def __init__(
        self,
        provider: Provider,
        connection: Connection,
        meter: Meter,
        record: Record,
        recall: Callable[[str], Call | None],
    ) -> None:
        """`recall` finds a stored probe by its name."""
        self._provider, self._meter, self._record, self._recall = provider, meter, record, recall
        variable = provider.server.api_key_env or provider.key_variable
        self._secrets = secrets_in(provider.urls, variable)
        replicas = [
            Replica(provider.connect(replace(connection, base_url=url)), url, provider.spec)
            for url in provider.addresses
        ]
        self._replicas = Replicas(replicas, connection)
        self._streak = Streak()
        # A maker's own service publishes its rules, and refuses what it cannot take whole.
        watched = [] if provider.in_process or provider.is_hosted else replicas
        self._inspectors = {replica: self._make_inspector(replica) for replica in watched}
        self._confirming = threading.Lock()
        self._unsupported: frozenset[str] = frozenset()

    def call(self, request: Request, label: Call) -> Call:
        """Retry what may pass, and return the attempt that got the reply.

        Each attempt's record is made from `label`. Only `QuestionError` and `StopError` are raised.
        """
        generation = self._meter.bound(self._provider.adjust(request.generation))
        try:
            with self._streak.watching():
                self._provider.limits.check(request)
                request = replace(request, generation=generation)
                self._inspect(request)
                return self._retry(request, label)
        except StopError as error:
            self._replicas.stop(str(error))
            error.args = (f"{self._provider.spec}: {error}",)
            raise
        except OSError as error:
            raise QuestionError(f"An image of the request cannot be read: {error}") from error

    def survey(self, request: Request, sizes: Iterable[Size]) -> dict[str, Findings]:
        """Probe every address with a blank copy of a request."""
        request = replace(request, generation=self._provider.adjust(request.generation))
        self._provider.confirm_all()
        sizes = list(sizes)
        return {r.address: each.survey(request, sizes) for r, each in self._inspectors.items()}

    def close(self) -> None:
        self._replicas.close()
        self._meter.close()
        self._streak.close()

    def _retry(self, request: Request, label: Call) -> Call:
        started_at = failing_since = time.monotonic()
        strikes = rate_limits = empties = attempts = 0
        tier = self._provider.tier
        replica: Replica | None = None
        while True:
            unsupported = self._unsupported
            sent = _leave_out(request, unsupported)
            is_stuck = (
                strikes >= _STRIKES_TO_BE_STUCK - 1 and self._replicas.sound_at < failing_since
            )
            hold = self._meter.reserve(sent)
            call = replace(label, id=secrets.token_hex(8), generation=sent.generation)
            replica, call, error, excused = self._attempt(
                sent,
                call,
                hold,
                avoid=replica,
                stuck=(label.question, label.request) if is_stuck else None,
            )
            attempts += 1
            if call.reply is not None and error is None:
                error = self._vet(sent, call.reply, replica, is_last=empties == _EMPTY_REPLIES - 1)
            call = replace(call, weights=self._provider.weights, error=str(error or ""))
            self._record(call)
            if error is None:
                return call
            if isinstance(error, UnsupportedSetting) and self._drop(error, request, unsupported):
                continue
            if isinstance(error, TooLarge) and error.tokens:
                tokens, context = error.tokens
                room = context - (request.generation.max_tokens or 0)
                error.fitting_images = images_that_fit(request, tokens, room)
            if not isinstance(error, TransientError):
                raise error from None  # its cause may quote a key
            if excused:
                self._provider.confirmed.discard(replica.url)  # it may come back as another model
                continue
            if isinstance(error, EmptyReply):
                empties += 1
            elif self._is_rate_limit(error):
                rate_limits += 1
                starved = time.monotonic() - max(started_at, self._replicas.last_reply_at)
                if starved > (FLEX_SECONDS if tier else RATE_LIMITED_SECONDS) and rate_limits >= 4:
                    raise StopError(f"No request got through for {starved:.0f} s. {error}")
            else:
                strikes += _STRIKES_PER_TIMEOUT if isinstance(error, TimedOut) else 1
                if strikes < _STRIKES_TO_BE_STUCK:  # a bad spell may begin by degrees
                    failing_since = time.monotonic()
            if (
                (rate_limits >= _RATE_LIMITS and not tier)
                or empties >= _EMPTY_REPLIES
                or (
                    strikes >= _STRIKES
                    and not self._replicas.is_worth_waiting(replica, error, failing_since, is_stuck)
                )
            ):
                kind = QuestionError if isinstance(error, EmptyReply) else GaveUp
                raise kind(f"{error} Gave up after {attempts} attempts.")
            self._replicas.sleep(_choose_pause(error, max(min(strikes, _STRIKES), rate_limits, 1)))

    def _is_rate_limit(self, error: TransientError) -> bool:
        """Google's flex tier says that it has no room with a 503."""
        unavailable = TimedOut if self._provider.tier else Unavailable
        return error.overloaded and not isinstance(error, unavailable)

    def _inspect(self, request: Request) -> None:
        for replica, inspector in self._inspectors.items() if request.frames else ():
            with self._confirming:
                if replica.away_since is not None:
                    continue
                self._provider.confirm(replica.url)
            inspector.check_request(request)

    def _make_inspector(self, replica: Replica) -> Inspector:
        can_tokenize = isinstance(replica.model, Tokenizing)
        tokenize = partial(self._tokenize, replica) if can_tokenize else None
        return Inspector(self._provider, replica.url, partial(self._probe, replica), tokenize)

    def _probe(self, replica: Replica, probe: Request, reuse: bool = False) -> int:
        """Return the prompt tokens of a probe, which is charged and recorded like any call."""
        probe = _leave_out(probe, self._unsupported)
        label = self._label_probe(replica, probe)
        known = self._recall(label.request) if reuse else None
        if known and not compare_weights(known.weights, self._provider.weights):
            return count_prompt(known.usage)
        for attempt in range(1, _PROBE_ATTEMPTS + 1):
            # How far off the estimate of tiny pictures is says nothing of a question's.
            hold = replace(self._meter.reserve(probe), input_tokens=0)
            call = replace(label, id=secrets.token_hex(8))
            _, call, error, _ = self._attempt(probe, call, hold, only=replica)
            self._record(replace(call, error=str(error or "")))
            if error is None and (tokens := count_prompt(call.usage)):
                return tokens
            if not isinstance(error, TransientError) or isinstance(error, TimedOut):
                break
            self._replicas.sleep(_choose_pause(error, attempt))
        raise error or QuestionError("The server counts no tokens.")

    def _tokenize(self, replica: Replica, probe: Request) -> list[int]:
        assert isinstance(replica.model, Tokenizing)
        started_at = time.time()
        try:
            tokens = replica.model.tokenize(probe)
        except Exception as raised:
            raise self._sort(raised) from None
        call = replace(self._label_probe(replica, probe), started_at=started_at)
        seconds, reply = round(time.time() - started_at, 4), Reply(f"{len(tokens)} tokens")
        self._record(replace(call, request="", seconds=seconds, reply=reply))
        return tokens

    def _label_probe(self, replica: Replica, probe: Request) -> Call:
        return Call(
            id=secrets.token_hex(8),
            model=self._provider.spec,
            role="probe",
            request=digest_probe(self._provider.spec, replica.url, probe),
            weights=self._provider.weights,
            generation=probe.generation,
            messages=outline_messages(probe),
        )

    def _attempt(
        self,
        request: Request,
        call: Call,
        hold: Hold,
        *,
        avoid: Replica | None = None,
        only: Replica | None = None,
        stuck: object = None,
    ) -> tuple[Replica, Call, CrosslensError | None, bool]:
        """Return where it went, how it ended, and whether that server's absence excuses it."""
        charged, reply, error = Usage(), None, None
        try:
            replica = self._replicas.take(request.affinity, avoid, only)
            call = replace(call, started_at=time.time(), estimate=hold.input_tokens)
            sent_at = time.monotonic()
            try:
                if hold.dollars:
                    charged = Usage(dollars=hold.dollars)
                    self._record(replace(call, usage=charged, messages=()))
                said = as_reply(replica.model.reply(request), "The model")
                charged = self._meter.price_reply(request, said)
                reply = Reply(
                    self._redact(said.text), said.finish, self._redact(said.reasoning), charged
                )
            except Exception as raised:
                error = self._sort(raised)
                charged = Usage() if error.is_free else charged
            finally:
                seconds = round(time.monotonic() - sent_at, 4)
                excused = self._replicas.give_back(replica, sent_at, error, stuck)
        finally:
            self._meter.settle(hold, charged, replied=reply is not None and call.role != "probe")
        if (charged.dollars or 0.0) > hold.dollars:
            # The call is recorded once its reply is vetted, and a kill may come in between.
            self._record(replace(call, usage=charged, messages=()))
        return replica, replace(call, seconds=seconds, usage=charged, reply=reply), error, excused

    def _vet(
        self, request: Request, reply: Reply, replica: Replica, is_last: bool
    ) -> CrosslensError | None:
        """Return why a reply that arrived, and was paid for, does not count."""
        try:
            with self._confirming:
                self._provider.confirm(replica.url)
            if replica in self._inspectors:
                self._inspectors[replica].check_reply(request, reply.usage)
        except CrosslensError as error:
            return error
        # A model that spent a token on ending its turn, and does so again, has had its say.
        is_meant = reply.usage.output_tokens and (is_last or self._provider.in_process)
        if reply.finish == "stop" and not ((reply.text + reply.reasoning).strip() or is_meant):
            return EmptyReply("The reply is empty.")
        return None

    def _redact(self, said: str) -> str:
        return redact(said, self._secrets, _SHORTEST_KEY_IN_A_REPLY)

    def _sort(self, raised: Exception) -> CrosslensError:
        """Turn whatever a provider raised into one of our errors, with no key in it."""
        if self._replicas.stopped and not isinstance(raised, CrosslensError):
            return StopError(self._replicas.stopped)  # its client was closed under it
        if isinstance(raised, QuestionError | StopError):
            error: CrosslensError = raised
        elif isinstance(raised, CrosslensError):
            error = StopError(str(raised))
        else:
            error = QuestionError(describe_failure(raised))
        error.args = (redact(str(error), self._secrets).encode(errors="replace").decode(),)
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
            notify(f"{self._provider.spec} takes no {setting}, so requests go without it.")
        return True


def _leave_out(request: Request, settings: frozenset[str]) -> Request:
    unset: dict[str, Any] = dict.fromkeys(settings)
    return replace(request, generation=replace(request.generation, **unset)) if unset else request


def _choose_pause(error: TransientError, failures: int) -> float:
    asked = error.wait_seconds or 0.0
    if asked > _LONGEST_RETRY_AFTER_SECONDS:
        raise StopError(f"The server asks for a wait of {asked / 60:,.0f} minutes. {error}")
    backoff = min(FIRST_PAUSE_SECONDS * 2.0 ** min(failures - 1, 30), _LONGEST_PAUSE_SECONDS)
    return max(asked, backoff * random.uniform(0.5, 1))
