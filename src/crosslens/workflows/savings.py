"""What caching, the flex tier and a sample would each take off the cost of a job."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from crosslens.core import Prompt, Question, Usage
from crosslens.engine import Outline, SharedPrefixes
from crosslens.models import CacheRule, Provider

_SAMPLE, _LEAST_SAMPLE = 1000, 10
_OWN_SERVER = CacheRule(least_tokens=1, bills_writes=False)


@dataclass(frozen=True, slots=True)
class Saving:
    """What one measure saves, by itself, on the standard price of the whole job."""

    name: str
    how: str
    input_tokens: int
    """How many the model would not have to work through."""
    dollars: float | None

    def describe(self) -> str:
        saved = (
            f"{self.input_tokens:,} input tokens"
            if self.dollars is None
            else f"${self.dollars:,.2f}"
        )
        return f"{self.name.capitalize()} saves about {saved} ({self.how})."


def estimate_savings(
    requests: Sequence[tuple[Outline, Usage]],
    plan: Callable[[Question], Prompt],
    provider: Provider,
    prices: Mapping[str, str],
) -> Iterator[Saving]:
    """Yield the savings that are open to a job, given the tokens of each of its requests."""
    standard, flex = provider.find_prices(prices)
    usages = [usage for _, usage in requests]
    whole = sum(map(standard, usages)) if standard and not provider.in_process else None
    if provider.prefix_cache != "none" and requests:
        cached = list(_mark_cached(requests, plan, provider))
        read = sum(usage.cached_tokens for usage in cached)
        how = "it is on" if read else "no two requests begin with the same frames, or with enough"
        dollars = whole - sum(map(standard, cached)) if whole and standard else None
        # A price of the user's own says nothing of cached tokens.
        yield Saving("caching", how, read, None if read and (dollars or 0) <= 0 else dollars)
    if whole and flex:
        how = "it is on" if provider.tier else "--tier flex"
        yield Saving("the flex tier", how, 0, whole - sum(map(flex, usages)))
    questions = len({outline.question.id for outline, _ in requests})
    if (size := min(_SAMPLE, questions // 4)) >= _LEAST_SAMPLE:
        share = 1 - size / questions
        points = 100 * 1.96 * math.sqrt(0.25 / size * share)
        how = f"--limit {size}, for a score within about {points:.1f} points of the whole set's"
        tokens = round(share * sum(usage.input_tokens for usage in usages))
        yield Saving("a sample", how, tokens, whole and share * whole)


def _mark_cached(
    requests: Sequence[tuple[Outline, Usage]],
    plan: Callable[[Question], Prompt],
    provider: Provider,
) -> Iterator[Usage]:
    """Yield the usages as billed if the first request on some footage leaves it in the cache."""
    rule = provider.cache_rule or _OWN_SERVER
    groups: dict[Hashable, list[tuple[Outline, Usage]]] = defaultdict(list)
    for outline, usage in requests:
        footage = tuple((view.video, view.spans, view.hidden) for view in outline.question.views)
        groups[footage].append((outline, usage))
    for group in groups.values():
        prefix, seen = _count_prefix(group, plan), set[str]()
        votes = Counter(outline.question.id for outline, _ in group)
        for outline, usage in group:
            id, common = outline.question.id, min(prefix, usage.input_tokens)
            shared = usage.input_tokens if votes[id] > 1 else common  # a vote repeats all of it
            read = shared if id in seen else common if seen else 0
            seen.add(id)
            if shared < rule.least_tokens:
                yield usage
            else:
                written = (shared - read) * rule.bills_writes
                yield replace(usage, cached_tokens=read, cache_write_tokens=written)


def _count_prefix(
    group: Sequence[tuple[Outline, Usage]], plan: Callable[[Question], Prompt]
) -> int:
    """Return the tokens of the pictures that questions on the same footage all begin with."""
    questions = list({outline.question.id: outline.question for outline, _ in group}.values())
    outline, usage = group[0]
    if len(questions) < 2 or not outline.images:
        return 0
    prompt = plan(outline.question)
    parts = SharedPrefixes(questions, plan).count(outline.question, prompt)
    pictures = sum(not isinstance(part, str) for part in prompt.parts[:parts])
    return round(max(0, usage.input_tokens - outline.text_bytes // 4) * pictures / outline.images)
