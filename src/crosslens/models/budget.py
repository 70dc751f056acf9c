"""`--max-cost`: a request is charged the most that it may cost as it leaves."""

import math
import re
import threading
from dataclasses import dataclass, replace

from crosslens.core import Generation, InputError, Reply, Request, StopError, Usage
from crosslens.models.calls import Call, Charge
from crosslens.models.prices import CACHE_WRITE_SURCHARGE, Price
from crosslens.models.provider import Provider
from crosslens.models.tokens import count_text_bytes, image_sizes

_INPUT_MARGIN = 1.25
_UNSTATED_OUTPUT_TOKENS = 4096
_OUTPUT_FIELD = re.compile(r"max_?(completion|output|new)_?tokens", re.IGNORECASE)


class Budget:
    """The dollars that all the models behind one gateway share."""

    def __init__(self, max_dollars: float | None = None) -> None:
        self.max_dollars = max_dollars
        self.spent_dollars = 0.0
        self.held: list[float] = []
        """The worst case of each request in flight."""
        self.underestimates: dict[str, float] = {}
        """For each model, the most that billed input has been as a multiple of its estimate."""
        self.changed = threading.Condition()

    def recall(self, call: Call | Charge) -> None:
        """Count a call from an earlier start of the same work, and learn from it."""
        self.spent_dollars += call.usage.dollars or 0.0
        self.learn(call.model, call.estimate, call.usage)

    def learn(self, spec: str, estimate: int, usage: Usage) -> None:
        """Note how far off the estimate of a request was, if its reply counted its tokens."""
        if estimate and usage.input_tokens:
            billed = usage.input_tokens + CACHE_WRITE_SURCHARGE * usage.cache_write_tokens
            self.underestimates[spec] = max(self.underestimates.get(spec, 1.0), billed / estimate)


@dataclass(frozen=True, slots=True)
class Hold:
    """What was set aside for one request, and the estimate behind it."""

    dollars: float = 0.0
    input_tokens: int = 0


class Meter:
    """One model's spending from a budget."""

    def __init__(self, provider: Provider, price: Price | None, budget: Budget) -> None:
        if price is None and budget.max_dollars is not None:
            spec = provider.spec
            raise InputError(
                f"--max-cost needs a price for {spec}, and none is known. Give dollars per million "
                f"tokens as --price {spec}=INPUT,OUTPUT (0,0 for a server of your own)."
            )
        self._provider, self._price, self._budget = provider, price, budget
        self._is_paid = bool(price and price(Usage(1, 1)))
        self._has_replied = False
        self._longest_output = 0
        self._in_flight = 0
        self._closed = False

    def bound(self, generation: Generation) -> Generation:
        """Under a cap every request needs an output budget, or one reply could pass it."""
        if self._is_paid and self._budget.max_dollars is not None and not _most_output(generation):
            return replace(generation, max_tokens=_UNSTATED_OUTPUT_TOKENS)
        return generation

    def reserve(self, request: Request) -> Hold:
        """Set the worst case aside. If only requests in flight stand in the way, wait for them."""
        budget, estimate = self._budget, self._estimate(request) if self._is_paid else 0
        with budget.changed:
            while not self._closed:
                worst = self._price_worst_case(request, estimate) if self._is_paid else 0.0
                if budget.max_dollars is None or self._fits(worst, budget.max_dollars):
                    budget.held.append(worst)
                    self._in_flight += 1
                    return Hold(worst, estimate)
                budget.changed.wait()
        raise StopError("The model was closed.")

    def settle(self, hold: Hold, charged: Usage, replied: bool) -> None:
        """Put what a request was charged in the place of its hold."""
        budget = self._budget
        with budget.changed:
            budget.spent_dollars += charged.dollars or 0.0
            budget.held.remove(hold.dollars)
            self._in_flight -= 1
            self._has_replied |= replied
            self._longest_output = max(self._longest_output, charged.output_tokens)
            budget.learn(self._provider.spec, hold.input_tokens, charged)
            budget.changed.notify_all()

    def price_reply(self, request: Request, reply: Reply) -> Usage:
        """Return its usage with dollars. Counts that a server leaves out are never free."""
        usage = billed = reply.usage
        if self._price is None:
            return usage
        if self._is_paid:
            said = len((reply.text + reply.reasoning).encode()) // 3
            billed = replace(
                usage,
                input_tokens=usage.input_tokens or self._correct(self._estimate(request)),
                output_tokens=usage.output_tokens or said,
            )
        return replace(usage, dollars=self._price(billed))

    def close(self) -> None:
        with self._budget.changed:
            self._closed = True
            self._budget.changed.notify_all()

    def _fits(self, worst: float, cap: float) -> bool:
        """Whether a request may leave now. Raises `StopError` if waiting would not help."""
        budget = self._budget
        if not worst:
            return True
        left = cap - budget.spent_dollars
        if worst > left and not any(budget.held):
            raise StopError(
                f"The run has cost ${budget.spent_dollars:.4g}, and the next request may cost "
                f"${worst:.4g}, which would pass the ${cap:.4g} that --max-cost allows it. Raise "
                "that to go on; a lower --max-tokens also lowers what one request may cost."
            )
        # The first request goes alone: its reply shows how far off the estimate is.
        is_known = self._has_replied or not self._in_flight
        return is_known and worst <= left - math.fsum(budget.held)

    def _estimate(self, request: Request) -> int:
        text, detail = count_text_bytes(request), request.generation.image_detail
        return self._provider.estimate_tokens(
            text, image_sizes(request), detail, bool(request.videos)
        )

    def _price_worst_case(self, request: Request, estimate: int) -> float:
        assert self._price is not None
        output = _most_output(request.generation) or _UNSTATED_OUTPUT_TOKENS
        most = self._correct(estimate * _INPUT_MARGIN)
        return self._price(Usage(most, max(output, self._longest_output)))

    def _correct(self, estimate: float) -> int:
        return math.ceil(estimate * self._budget.underestimates.get(self._provider.spec, 1.0))


def _most_output(generation: Generation) -> int:
    further = (value for name, value in generation.extra.items() if _OUTPUT_FIELD.fullmatch(name))
    return max([generation.max_tokens or 0, *(n for n in further if isinstance(n, int))])
