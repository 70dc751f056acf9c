"""The one way to any model, judge, writer or embedder: retries, the budget and the journal."""

import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace

from crosslens.core import Connection, Reply, Request, StopError, Usage
from crosslens.core.identity import compare_weights
from crosslens.core.journal import Journal
from crosslens.core.memo import Locks
from crosslens.core.options import Spending
from crosslens.models._transport.client import Client, Record
from crosslens.models._transport.handles import fit_file_limit
from crosslens.models.budget import Budget, Meter
from crosslens.models.calls import (
    FORMAT_1,
    Call,
    Charge,
    Role,
    digest_format_1,
    digest_request,
    outline_messages,
)
from crosslens.models.probes import Findings
from crosslens.models.provider import Provider
from crosslens.models.tokens import Size

_ANY_QUESTION = ""
_FLEX_TIMEOUT_SECONDS = 900.0
"""OpenAI advises this, and Google expects a request to wait up to as long."""


class Gateway:
    """Opens models under one budget, records every call, and answers what it has already heard.

    A stored reply answers the very same request for the same question, which is how a method
    resumes. In a gateway that `shares`, it answers that request for any question.
    """

    def __init__(
        self, spending: Spending, earlier: Iterable[Call | Charge] = (), shares: bool = False
    ) -> None:
        self.spending = spending
        self.budget = Budget(spending.max_cost)
        for call in earlier:
            self.budget.recall(call)
        self.sent = 0
        """How many requests were put to the model under test, each counted once."""
        self.known: dict[tuple[str, str], Call] = {}
        """Earlier replies, by question and request. Those of other journals are `reused`."""
        self._shares = shares
        self._has_format_1 = False
        self._under_way: dict[str, float] = {}
        self._record: Record = lambda call: None
        self._clients: dict[Provider, Client] = {}
        self._users: Counter[Provider] = Counter()
        self._opening = threading.Lock()
        self._asking = Locks()

    @contextmanager
    def recording(self, journal: Journal[Call]) -> Iterator[None]:
        """Write every call to this journal meanwhile."""
        with closing(journal), self.reporting(journal.append):
            yield

    @contextmanager
    def reporting(self, record: Record) -> Iterator[None]:
        """Hand every call to `record` meanwhile. A paid request waits for it before leaving."""
        earlier, self._record = self._record, record
        try:
            yield
        finally:
            self._record = earlier

    def recall(self, calls: Iterable[Call], reused: bool = False) -> None:
        """Take in stored replies. Those `reused` from other work answer any question."""
        for call in calls:
            if call.is_answered and call.role != "judge":
                scope = _ANY_QUESTION if reused or self._shares else call.question
                kept = replace(call, messages=(), reused=reused or self._shares)
                self.known.setdefault((scope, call.request), kept)
                self._has_format_1 |= call.request.startswith(FORMAT_1)

    def check(self, provider: Provider) -> None:
        """Refuse a model that lacks its key, its packages or, under a cap, its price."""
        provider.check()
        provider.read_key()
        self._make_meter(provider)

    def concurrency_of(self, provider: Provider) -> int:
        wanted = self.spending.concurrency or provider.usual_concurrency
        return fit_file_limit(wanted, len(provider.addresses))

    @contextmanager
    def open(self, provider: Provider, role: Role = "model") -> Iterator["Channel"]:
        """Yield a way to call a model. It is loaded once a request is new, and freed when its last
        user is done, so an outer `open` keeps it loaded over several runs."""
        self.check(provider)
        with self._opening:
            self._users[provider] += 1
        try:
            yield Channel(self, provider, role)
        finally:
            with self._opening:
                self._users[provider] -= 1
                client = None if self._users[provider] else self._clients.pop(provider, None)
            if client is not None:
                client.close()

    def call(self, provider: Provider, request: Request, label: Call, sample: object) -> Call:
        """Return the call that answered a request, whether it was made now or earlier."""
        name = digest_request(provider.spec, request, sample)
        label = replace(
            label, request=name, system=request.system, messages=outline_messages(request)
        )
        if label.role == "judge":  # its verdicts are stored, and an unusable one is asked again
            return self._connect(provider).call(request, label)
        is_shared = self._shares or not label.question
        with self._asking[name] if is_shared else nullcontext():
            if known := self._look_up(provider, request, label, sample):
                return known
            call = self._connect(provider, label.role == "model").call(request, label)
            if is_shared:
                self.known[_ANY_QUESTION, name] = replace(call, messages=(), reused=self._shares)
            return call

    def survey(
        self, provider: Provider, request: Request, sizes: Iterable[Size]
    ) -> dict[str, Findings]:
        """Find what each address would do with such a request, and what frames cost there.

        The provider's estimates use those costs from then on. Its maker's own service gets no
        probe, and neither does a model in this process.
        """
        if provider.in_process or provider.is_hosted:
            return {}
        with self.open(provider):
            findings = self._connect(provider).survey(request, sizes)
        provider.measured_tokens = dict(next(iter(findings.values())).frame_tokens)
        return findings

    def report(self, call: Call) -> None:
        """Record and charge a call that was made elsewhere, as by a Ray worker or an embedder."""
        self._record(call)
        with self.budget.changed:
            dollars = call.usage.dollars or 0.0
            self.budget.spent_dollars += dollars - self._under_way.pop(call.id, 0.0)
            if call.seconds is None:
                self._under_way[call.id] = dollars

    def _look_up(
        self, provider: Provider, request: Request, label: Call, sample: object
    ) -> Call | None:
        known = self.known.get((label.question, label.request))
        known = known or self.known.get((_ANY_QUESTION, label.request))
        if known is None and self._has_format_1 and not sample:
            known = self.known.get((_ANY_QUESTION, digest_format_1(provider.spec, request)))
            known = known and replace(known, generation=provider.adjust(request.generation))
        if known is None or known.reply is None or compare_weights(known.weights, provider.weights):
            return None
        if not (known.reused and label.question):
            return known
        # The copy makes this run whole without the other one.
        copy = replace(
            label,
            id=secrets.token_hex(8),
            started_at=time.time(),
            seconds=0.0,
            weights=known.weights,
            generation=known.generation,
            reply=replace(known.reply, usage=Usage()),
            reused=True,
        )
        self._record(copy)
        return copy

    def _connect(self, provider: Provider, counts: bool = False) -> Client:
        with self._opening:
            if not self._users[provider]:
                raise StopError("The model was closed.")
            if provider not in self._clients:
                timeout = self.spending.timeout
                if provider.tier and timeout == Spending().timeout:
                    timeout = _FLEX_TIMEOUT_SECONDS
                self._clients[provider] = Client(
                    provider,
                    Connection(None, self.concurrency_of(provider), timeout, provider.read_key()),
                    self._make_meter(provider),
                    record=lambda call: self._record(call),  # whichever is in force by then
                    recall=lambda name: self.known.get((_ANY_QUESTION, name)),
                )
            self.sent += counts
            return self._clients[provider]

    def _make_meter(self, provider: Provider) -> Meter:
        return Meter(provider, provider.choose_price(self.spending.price), self.budget)


@dataclass(frozen=True, slots=True)
class Channel:
    """One model behind a gateway. Calls block, and may come from many threads."""

    gateway: Gateway
    provider: Provider
    role: Role
    question: str = ""
    """The id of the question that its calls are filed under."""

    @property
    def concurrency(self) -> int:
        return self.gateway.concurrency_of(self.provider)

    def about(self, question: str) -> "Channel":
        return Channel(self.gateway, self.provider, self.role, question)

    def call(self, request: Request, sample: object = 0) -> Call:
        """Raises `QuestionError` if this request cannot be answered, `StopError` if none can."""
        label = Call(model=self.provider.spec, role=self.role, question=self.question)
        return self.gateway.call(self.provider, request, label, sample)

    def reply(self, request: Request, sample: object = 0) -> Reply:
        reply = self.call(request, sample).reply
        assert reply is not None
        return reply
