import random
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from crosslens.core import Connection, QuestionError, Reply, StopError
from crosslens.models._transport import client as reliable
from crosslens.models._transport import replicas
from crosslens.models._transport.wire import Endpoint
from crosslens.models.failures import AllTooLarge, GaveUp, TimedOut
from tests.models.asking import ask_all, echo, numbers, question, wait_until
from tests.support.server import DROP, MALFORMED, SILENCE, Response, Server, completion, error

FAULTS = [
    error(500), error(502), error(503), error(429), DROP, MALFORMED, Response(200),
    {"choices": []}, completion("half", "abort"),
]  # fmt: skip
TOO_LONG = error(400, "The maximum context length is 4096.")


def texts(count):
    return list(map(str, range(count)))


@pytest.mark.parametrize(("seed", "threads"), [(0, 1), (1, 16), (2, 64)])
def test_passing_faults_lose_nothing_and_repeat_nothing(connect, seed, threads):
    rng = random.Random(seed)
    plans = {text: rng.choices(FAULTS, k=rng.randint(0, 3)) for text in texts(64)}
    expected = {text: len(plan) + 1 for text, plan in plans.items()}
    with Server(lambda r: plans[r.text].pop() if plans[r.text] else r.text) as server:
        assert ask_all(connect(server, concurrency=threads), numbers(64), threads) == texts(64)
    assert Counter(request.text for request in server.requests) == expected


@pytest.mark.parametrize("fault", [error(500), error(503), DROP, MALFORMED])
def test_questions_that_always_fail_fail_alone(connect, fault):
    with Server(lambda r: fault if int(r.text) % 5 == 0 else r.text) as server:
        outcomes = ask_all(connect(server), numbers(15))
    assert [n for n, text in enumerate(texts(15)) if outcomes[n] != text] == [0, 5, 10]
    assert type(outcomes[0]) is GaveUp and "Gave up after" in str(outcomes[0])


def test_silence_times_out_a_few_times(connect):
    said = "--timeout.*Gave up after 3 attempts"
    with Server(lambda request: SILENCE) as server, pytest.raises(QuestionError, match=said):
        connect(server, timeout=0.2).reply(question())
    assert 0 < server.count <= 3  # on a busy machine, a try may time out before it is read


@pytest.mark.parametrize("head", [b"HTTP/1.1 200 OK\r\n", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_the_timeout_ends_a_reply_that_drips(head):
    """The drip is in the headers, or in the body, and would never end."""

    def drip(listener):
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(head)
            while not ended.wait(0.02):
                connection.sendall(b"x")

    ended = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, args=(listener,), daemon=True).start()
        root = f"http://127.0.0.1:{listener.getsockname()[1]}"
        endpoint = Endpoint(root, Connection(timeout_seconds=0.2), {}, False)
        with closing(endpoint), pytest.raises(TimedOut):
            endpoint.send("/")
        ended.set()


def test_retry_after_is_obeyed_unless_it_is_hours(connect, monkeypatch):
    pauses = []
    monkeypatch.setattr(replicas.Replicas, "sleep", lambda self, seconds: pauses.append(seconds))
    answers = [
        error(429, headers={"Retry-After": "40"}),
        "B",
        error(429, headers={"Retry-After": "7200"}),
    ]
    with Server(lambda request: answers[request.number]) as server:
        model = connect(server)
        assert model.reply(question()).text == "B" and pauses == [40]
        with pytest.raises(StopError, match="120 minutes"):
            model.reply(question())


def test_a_rate_limit_that_lets_nothing_through_stops_the_run(connect, monkeypatch):
    monkeypatch.setattr(reliable, "RATE_LIMITED_SECONDS", 0.05)
    with Server(lambda r: error(429)) as server, pytest.raises(StopError, match="No request got"):
        connect(server).reply(question())


def test_a_stop_is_final(connect):
    with Server(lambda request: error(401)) as server:
        model = connect(server)
        for _ in range(2):
            with pytest.raises(StopError, match="openai/test: The API key"):
                model.reply(question())
    assert server.count == 1


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda r: error(400, f"No images, request {r.number:x}9"), "No images"),
        (lambda r: TOO_LONG, "--frames"),
        (lambda r: error(500, "Engine dead"), "Engine dead"),
        (lambda r: error(503, "No room"), "No room"),
        (lambda r: DROP, "dropped"),
    ],
)
def test_every_request_failing_alike_stops_the_run(connect, fault, words):
    with Server(fault) as server, pytest.raises(StopError, match=words):
        ask_all(connect(server), numbers(500))
    assert len({request.text for request in server.requests}) < 50


def test_quick_refusals_do_not_stop_a_run_whose_first_reply_is_slow(connect):
    def script(request):
        if request.text != "0":
            return TOO_LONG
        wait_until(lambda: server.count > 32)
        time.sleep(0.05)
        return "0"

    with Server(script) as server:
        first, *rest = ask_all(connect(server), numbers(150))
    assert first == "0" and all("context" in str(outcome) for outcome in rest)


def test_a_request_over_a_limit_is_not_sent(connect):
    with Server() as server:
        model = connect(server, max_images=2)
        fits, over = ask_all(model, [question(images=2), question(images=3)])
    assert (fits, server.count) == ("A", 1) and "3 images and the limit is 2" in str(over)


@pytest.mark.parametrize(
    ("message", "fitting"),
    [
        ("At most 50 image(s) may be provided in one prompt.", 50),
        ("Too many images in request: 64, maximum allowed: 50.", 50),
        ("Too many images for gpt-4.1", None),
        ("The prompt (length 6402) is longer than the maximum model length of 4,096.", 39),
        ("maximum context length is 4096 tokens. You asked for 6502 (6402 in, 100 out)", 39),
        ("maximum context length is 4096 tokens. It contains at least 4097 input tokens", None),
        ("max_tokens=100 cannot be greater than max_model_len=64", None),
    ],
)
def test_a_refusal_tells_how_many_images_would_fit(connect, message, fitting):
    with Server(lambda request: error(400, message)) as server:
        model, requests = connect(server), [question(images=64, max_tokens=100)] * 32
        assert ask_all(model, requests)[0].fitting_images == fitting
        with pytest.raises(AllTooLarge) as stop:
            model.reply(question())
    assert stop.value.fitting_images == fitting


class TestOutages:
    @pytest.mark.parametrize("behind_a_proxy", [False, True])
    def test_a_server_that_comes_back_is_waited_for(
        self, connect, capsys, monkeypatch, behind_a_proxy
    ):
        away = threading.Event()
        monkeypatch.setattr(replicas, "OUTAGE_SECONDS", (60, 60))
        with Server(lambda r: error(502) if away.is_set() else r.text) as server:
            model = connect(server)
            model.reply(question())
            away.set() if behind_a_proxy else server.stop()
            with ThreadPoolExecutor() as pool, pytest.MonkeyPatch.context() as patch:
                patch.setattr(reliable, "FIRST_PAUSE_SECONDS", 0.02)
                outcomes = pool.submit(ask_all, model, numbers(40), 16)
                wait_until(lambda: "not answering" in capsys.readouterr().err)
                time.sleep(0.5)
                away.clear() if behind_a_proxy else server.start()
                assert outcomes.result() == texts(40)

    @pytest.mark.parametrize(
        ("fault", "threads", "replies"),
        [(error(500), 16, 20), (error(529), 16, 20), (error(529), 1, 0),
         (error(503, "Loading model"), 1, 0), (error(503, "Loading model"), 16, 0)],
    )  # fmt: skip
    def test_a_burst_of_errors_fails_no_question(
        self, connect, monkeypatch, fault, threads, replies
    ):
        monkeypatch.setattr(replicas, "OUTAGE_SECONDS", (60, 60))
        monkeypatch.setattr(reliable, "FIRST_PAUSE_SECONDS", 0.005)
        began = []

        def script(request):  # the burst lasts for about three times a question's usual attempts
            if request.number >= replies:
                began.append(time.monotonic())
            return fault if began and time.monotonic() < began[0] + 0.8 else request.text

        with Server(script) as server:
            assert ask_all(connect(server), numbers(60), threads) == texts(60)

    def test_a_question_is_not_given_up_just_as_its_server_recovers(self, connect):
        def script(request):
            if request.number == 6:  # another is answered during its last attempt
                model.reply(question("other"))
            return error(500) if request.number <= 6 else request.text

        with Server(script) as server:
            model = connect(server)
            assert ask_all(model, numbers(1)) == texts(1)

    def test_a_reply_that_was_under_way_does_not_hide_a_burst(self, connect, monkeypatch):
        monkeypatch.setattr(replicas, "OUTAGE_SECONDS", (60, 60))
        tries, in_step, released = Counter(), threading.Barrier(8), threading.Event()

        def script(request):
            tries[request.text] += 1
            if request.text == "slow":
                released.wait(10)
            elif request.text.isdigit() and tries[request.text] < 10:
                with suppress(threading.BrokenBarrierError):
                    in_step.wait(10)
                if tries[request.text] == 7:
                    released.set()
                    slow.result()
                return error(500)
            return request.text

        with Server(script) as server, ThreadPoolExecutor() as pool:
            model = connect(server, concurrency=9)
            model.reply(question())
            slow = pool.submit(model.reply, question("slow"))
            wait_until(lambda: tries["slow"])
            assert ask_all(model, numbers(8)) == texts(8)

    def test_questions_that_break_a_sound_server_are_given_up_in_the_end(self, connect):
        with Server(lambda r: error(500) if 4 <= int(r.text) < 20 else r.text) as server:
            outcomes = ask_all(connect(server), numbers(40))
        assert [n for n, each in enumerate(outcomes) if isinstance(each, GaveUp)] == [*range(4, 20)]

    def test_one_that_stays_away_stops_the_run(self, connect, monkeypatch):
        monkeypatch.setattr(replicas, "OUTAGE_SECONDS", (0.2, 0.2))
        with Server() as server:
            model = connect(server)
            model.reply(question())
        with pytest.raises(StopError, match=f"No reply from {server.url}"):
            ask_all(model, numbers(20))


class TestReplicas:
    def test_load_is_shared_and_videos_keep_their_replica(self, connect):
        requests = [question(n // 6, affinity=f"videos {n // 6}") for n in range(120)]
        with Server(echo, delay=0.01) as a, Server(echo, delay=0.01) as b:
            ask_all(connect(a, b), requests)
        assert not {r.text for r in a.requests} & {r.text for r in b.requests}
        assert min(a.count, b.count) >= 18

    def test_many_questions_on_one_video_are_spread(self, connect):
        with Server() as a, Server() as b:
            ask_all(connect(a, b), [question(affinity="same")] * 80, threads=1)
        assert a.count == b.count

    def test_one_dying_loses_nothing_and_it_is_taken_back(self, connect):
        with Server(echo, delay=0.01) as a, Server(echo, delay=0.01) as b:
            model = connect(a, b)
            with ThreadPoolExecutor() as pool:
                outcomes = pool.submit(ask_all, model, numbers(80))
                wait_until(lambda: a.count > 5)
                a.stop()
                assert outcomes.result() == texts(80)
            before = a.start().count
            wait_until(lambda: ask_all(model, numbers(8)) and a.count > before + 8)

    @pytest.mark.parametrize("fault", [error(500), error(503), MALFORMED])
    def test_a_broken_one_is_left_alone(self, connect, fault):
        with Server(lambda request: fault) as broken, Server(echo) as sound:
            assert ask_all(connect(broken, sound), numbers(100)) == texts(100)
        assert broken.count < 50


class TestConcurrency:
    def test_a_healthy_server_is_full_from_the_start_and_never_over_the_cap(self, connect):
        full = threading.Barrier(12, timeout=60)
        with Server(lambda request: str(full.wait())) as server:
            ask_all(connect(server, concurrency=12), numbers(36), threads=20)
        assert (server.peak, server.count) == (12, 36)

    def test_it_gives_way_to_rate_limits_and_recovers(self, connect):
        slots = threading.Semaphore(3)

        def script(request):
            if not slots.acquire(blocking=False):
                return error(429)
            time.sleep(0.02)
            slots.release()
            return request.text

        with Server(script) as server:
            model = connect(server, concurrency=32)
            assert ask_all(model, numbers(100), 32) == texts(100)
            assert server.count < 200
            server.script, server.delay, server.peak = echo, 0.02, 0
            wait_until(lambda: ask_all(model, numbers(32), 32) and server.peak > 10)

    def test_it_gives_way_when_latency_nears_the_timeout(self):
        pool = replicas.Replicas(
            [replicas.Replica(None, None, "a")], Connection(concurrency=8, timeout_seconds=100)
        )
        (replica,) = {pool.take("") for _ in range(8)}
        replica.narrowed_at = time.monotonic() - 1000
        for seconds, window in [(5, 8), (30, 8), (60, 4.5), (70, 4.5)]:
            pool.give_back(replica, time.monotonic() - seconds, None)
            assert replica.window == window


def test_closing_wakes_those_that_wait(connect):
    later = error(429, headers={"Retry-After": "500"})
    with Server(lambda r: SILENCE if r.number else later) as server, ThreadPoolExecutor() as pool:
        model = connect(server, concurrency=1)
        calls = [pool.submit(model.reply, question()) for _ in range(4)]
        wait_until(lambda: server.count == 2)
        model.close()
        wait_until(lambda: sum(call.done() for call in calls) >= 3)
        server.stop()
        assert all(isinstance(call.exception(60), StopError) for call in calls)


def test_a_provider_needs_only_reply_and_close(connect, monkeypatch):
    class Provider:
        def __init__(self, name, connection):
            self.name = name

        def reply(self, request):
            return Reply(f"{self.name} {1 // int(request.parts[0])}")

        def close(self):
            pass

    monkeypatch.setattr("crosslens.models.registry.load_plugin", lambda kind, name: Provider)
    bug, answer = ask_all(connect("127.0.0.1:1", spec="openai/mine"), numbers(2))
    assert answer == "mine 1" and "ZeroDivisionError" in str(bug)
