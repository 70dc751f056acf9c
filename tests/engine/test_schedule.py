"""The model reads each video once, and the server stays full."""

import random
import threading
import time
from collections import Counter

import pytest

from crosslens.core.threads import concurrently
from crosslens.engine.schedule import Schedule
from tests.support.jobs import id_in, looking, read_rows, write_questions, write_rows
from tests.support.server import error
from tests.support.videos import read_frame


@pytest.mark.parametrize("options", [{}, {"rotate": True}, {"samples": 3}])
def test_no_frame_is_sent_while_the_model_is_first_reading_it(run, server, options):
    cached, encoded = set(), []

    def script(request):
        encoded.extend(image for image in request.images if image not in cached)
        time.sleep(0.05)
        cached.update(request.images)
        return looking(request)

    server.script = script
    assert run(**options).complete
    assert len(encoded) == len(cached) == 8 and server.peak > 2


def test_siblings_go_ahead_of_new_videos_and_a_failure_frees_them(run, server, tmp_path):
    data = write_questions(tmp_path / "many", 32, videos=16)
    server.script = lambda request: error(400) if id_in(request) == "q0" else "A"
    server.delay = 0.01

    assert run(data=data, concurrency=2).counts["answered"] == 31
    pairs = [read_frame(request.images[0])[0] // 2 for request in server.requests]
    assert all(len(pairs) - pairs[::-1].index(pair) - pairs.index(pair) <= 10 for pair in pairs)


@pytest.mark.parametrize("in_turn", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_every_item_goes_once_and_never_beside_the_first_of_its_use(seed, in_turn):
    rng = random.Random(seed)
    items = [(number, rng.sample(range(40), rng.randint(0, 3))) for number in range(150)]
    schedule, lock = Schedule(items, lambda item: item[1], in_turn), threading.Lock()
    seen, busy = set(), Counter()

    def work(item):
        with lock:
            assert not any(busy[use] for use in item[1] if in_turn or use not in seen)
            busy.update(item[1])
        time.sleep(0.001)
        with lock:
            busy.subtract(item[1])
            seen.update(item[1])
        schedule.finish(item)
        return item

    assert sorted(concurrently(work, schedule, 8)) == items


@pytest.mark.parametrize(("input", "parts"), [("images", 6), ("video", 4)])
def test_a_request_tells_what_its_siblings_repeat(run, data, input, parts):
    write_rows(data, [read_rows(data)[n] for n in (0, 4, 2)])
    seen = {}

    run(model=lambda r: seen.setdefault(id_in(r), r) and "A", base_url=None, input=input)

    assert [seen[id].shared for id in ("q0", "q4", "q2")] == [parts, parts, 0]
    assert seen["q0"].parts[:parts] == seen["q4"].parts[:parts]
    assert len(seen["q0"].frames) == 4 and len(seen["q0"].videos) == 2 * (input == "video")


def test_a_rate_is_kept_as_far_as_the_budget_allows(run, server, tmp_path):
    run(fps=2, frames=16, limit=1)
    run(fps=5, frames=8, limit=1, out=tmp_path / "capped")

    at_rate, capped = ([read_frame(i)[1] for i in r.images[:4]] for r in server.requests)
    assert at_rate == [0, 5, 10, 15] and capped == [0, 6, 12, 19]


def test_a_question_that_met_a_bad_spell_is_asked_again_at_the_end(run, server, monkeypatch):
    monkeypatch.setattr("crosslens.models._transport.client.FIRST_PAUSE_SECONDS", 0.001)
    answered = set()

    def script(request):
        if id_in(request) == "q9" or (id_in(request) == "q5" and len(answered) < 10):
            return error(500)
        answered.add(id_in(request))
        return "A"

    server.script = script
    summary = run(concurrency=1)
    assert "q5" in answered and (summary.counts["answered"], summary.counts["failed"]) == (11, 1)
