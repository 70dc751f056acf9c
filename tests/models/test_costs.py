"""Prices, token estimates, limits and the budget."""

import pytest

from crosslens.core import InputError, QuestionError, StopError, Usage
from crosslens.core.options import ServerOptions, Spending
from crosslens.core.threads import concurrently
from crosslens.models import Charge, merge_calls
from crosslens.models.gateway import Gateway
from crosslens.models.registry import find_provider
from tests.models.asking import ask_all, question
from tests.support.server import Server, completion, error

LOCAL = ["http://127.0.0.1:1/v1"]
A_DOLLAR_A_THOUSAND = {"openai/test": "1000,1000", "openai/judge": "1000,1000"}


def find(spec, urls=(), **options):
    return find_provider(spec, ServerOptions.parse({"base_url": urls, **options}))


def price_of(spec, urls=(), prices=None):
    return find(spec, urls).choose_price(prices or {})


def limits_of(spec, urls=(), **options):
    return find(spec, urls, **options).limits


def gateway_with(cap, spent=0.0):
    spending = Spending(max_cost=cap, price=A_DOLLAR_A_THOUSAND, concurrency=32)
    return Gateway(spending, [Charge(role="model", usage=Usage(dollars=spent))])


@pytest.mark.parametrize(
    "spec", ["openai/gpt-4o", "openai/gpt-5.6", "anthropic/claude-opus-4-1", "openai/test"]
)
def test_a_cache_write_costs_a_quarter_more(spec):
    price = price_of(spec, prices=A_DOLLAR_A_THOUSAND)
    assert price(Usage(1000, cache_write_tokens=1000)) == pytest.approx(1.25 * price(Usage(1000)))


def test_listed_prices():
    assert price_of("openai/gpt-4o")(Usage(1000, 100)) == pytest.approx(0.0025 + 0.001)
    assert price_of("openai/gpt-4o")(Usage(1000, 0, 1000)) == pytest.approx(0.00125)
    assert price_of("openai/no-such-model") is None


def test_a_server_of_ones_own_has_only_the_price_that_it_is_given(monkeypatch):
    assert price_of("openai/gpt-4o", LOCAL) is None
    assert price_of("openai/gpt-4o", ["https://127.0.0.1/v1"]) is None
    assert price_of("openai/a", LOCAL, {"OpenAI/a": " $2, $8.5"})(Usage(10**6, 10**6)) == 10.5
    monkeypatch.setenv("OPENAI_BASE_URL", LOCAL[0])
    assert price_of("openai/gpt-4o") is None


@pytest.mark.parametrize("rates", ["2", "2,5,10", "a,b", "-1,2", "nan,1", "inf,1", ""])
def test_a_bad_price_is_refused(rates):
    with pytest.raises(InputError, match="two numbers"):
        price_of("openai/a", LOCAL, {"openai/a": rates})


@pytest.mark.parametrize(
    ("spec", "size", "detail", "tokens"),
    [  # the worked examples in each provider's guide
        ("openai/gpt-4o", (1024, 1024), "high", 765),
        ("openai/gpt-4o", (2048, 4096), "high", 1105),
        ("openai/gpt-4o", (4096, 8192), "low", 85),
        ("openai/gpt-4.1-mini", (1024, 1024), None, 1024 * 1.62),
        ("anthropic/claude-sonnet-4-5", (1000, 1000), None, 1334),
        ("google/gemini-2.5-flash", (360, 202), None, 258),
        ("google/gemini-2.5-flash", (960, 540), None, 6 * 258),
        ("google/gemini-3-pro", (360, 202), None, 1120),
    ],
)
def test_tokens_for_an_image(spec, size, detail, tokens):
    added = find(spec).estimate_tokens(40, [size], detail) - find(spec).estimate_tokens(
        40, [], None
    )
    assert added == pytest.approx(tokens, abs=1)


def test_limits():
    assert limits_of("openai/a", LOCAL).max_images is None
    assert limits_of("azure/a").max_images == 50
    assert limits_of("azure/a", max_images=0).max_images is None
    claude = limits_of("anthropic/claude-haiku-4-5")
    assert (claude.max_images, claude.max_side(20), claude.max_side(21)) == (100, 8000, 2000)
    claude.check(question(images=20, size=(2001, 8)))
    with pytest.raises(QuestionError, match="--max-side 2000"):
        claude.check(question(images=21, size=(2001, 8)))


def test_the_byte_limit_is_of_what_is_sent(connect):
    request = question(images=100)
    with Server() as server:
        connect(server).reply(request)
    megabytes = len(server.requests[0].raw) / 1e6
    limits_of("openai/a", LOCAL, max_request_mb=megabytes * 1.01).check(request)
    with pytest.raises(QuestionError, match="--max-request-mb"):
        limits_of("openai/a", LOCAL, max_request_mb=megabytes * 0.999).check(request)


@pytest.mark.parametrize("threads", [1, 32])
@pytest.mark.parametrize("prompt_tokens", [90, 990])  # near the estimate, and far above it
def test_model_and_judge_spend_up_to_the_cap_and_no_further(connect, threads, prompt_tokens):
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 10}
    each = (prompt_tokens + 10) / 1000
    gateway = gateway_with(20.5 * each, 5 * each)
    with Server(lambda request: completion("A", usage=usage), delay=0.005) as server:
        models = [connect(server, spec=spec, gateway=gateway) for spec in A_DOLLAR_A_THOUSAND]
        for model in models:  # nothing tells what a first request costs, so neither comes last
            model.reply(question(images=1, max_tokens=10))
        replies = concurrently(
            lambda n: models[n % 2].reply(question(images=1, max_tokens=10)), range(99), threads
        )
        with pytest.raises(StopError, match="--max-cost"):
            for reply in replies:
                assert reply.usage.dollars == pytest.approx(each)
    assert server.count in (14, 15)
    assert gateway.budget.spent_dollars == pytest.approx((5 + server.count) * each)


def test_the_first_request_goes_alone_so_that_a_low_estimate_does_not_pass_the_cap(connect):
    usage = {"prompt_tokens": 990, "completion_tokens": 10}
    with Server(lambda request: completion("A", usage=usage), delay=0.005) as server:
        model = connect(server, gateway=gateway_with(10.5))
        with pytest.raises(StopError, match="--max-cost"):
            list(concurrently(model.reply, [question(images=1, max_tokens=10)] * 99, 32))
    assert server.count == 10


def test_work_that_goes_on_remembers_how_low_its_estimates_were(connect):
    usage, records = {"prompt_tokens": 990, "completion_tokens": 10}, []
    with Server(lambda request: completion("A", usage=usage)) as server:
        for _ in range(2):
            gateway = Gateway(gateway_with(2.9).spending, merge_calls(records))
            with gateway.reporting(records.append), pytest.raises(StopError, match="--max-cost"):
                ask_all(connect(server, gateway=gateway), [question(max_tokens=10)] * 9)
    assert server.count == 2


def test_a_probe_does_not_count_as_the_first_request(connect):
    usage = {"prompt_tokens": 9990, "completion_tokens": 10}
    request, gateway = question(images=1, max_tokens=10), gateway_with(39)
    with Server(lambda request: completion("A", usage=usage), delay=0.05) as server:
        model = connect(server, gateway=gateway)
        gateway.survey(model.provider, request, [(360, 202)])
        assert server.probe_tokens
        with pytest.raises(StopError, match="--max-cost"):
            list(concurrently(model.reply, [request] * 99, 32))
    assert server.count == 3


def test_a_reply_that_cost_more_than_its_hold_is_charged_before_it_is_vetted(connect):
    gateway, records = gateway_with(50), []
    usage = {"prompt_tokens": 9990, "completion_tokens": 10}
    server = Server(lambda request: completion("A", usage=usage))
    with server, gateway.reporting(records.append):
        connect(server, gateway=gateway).reply(question(images=4, max_tokens=10))
    first_probe = [call.role for call in records].index("probe")

    [left_by_a_kill] = merge_calls(records[:first_probe])

    assert left_by_a_kill.usage.dollars == pytest.approx(10) and not left_by_a_kill.is_answered


def test_a_large_worst_case_slows_a_run_but_does_not_end_it(connect):
    gateway = gateway_with(2.5)
    with Server(lambda r: error(500) if r.number % 7 == 0 else "A", delay=0.005) as server:
        assert (
            ask_all(connect(server, gateway=gateway), [question(max_tokens=1000)] * 20)
            == ["A"] * 20
        )
    assert server.peak <= 2 and not gateway.budget.held


def test_a_server_that_reports_no_usage_is_not_free(connect):
    gateway = gateway_with(1)
    with Server(lambda r: completion("A")) as server, pytest.raises(StopError, match="--max-cost"):
        ask_all(connect(server, gateway=gateway), [question(images=1, max_tokens=1)] * 50)
    assert server.count < 10


def test_a_cap_needs_a_price(connect):
    with pytest.raises(InputError, match="--price openai/test=INPUT,OUTPUT"):
        connect(*LOCAL, max_cost=5)
