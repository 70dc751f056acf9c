"""Whatever breaks, resuming gives the clean run's summary and asks for no stored reply again."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import crosslens
from crosslens.runs.folder import RunFolder
from tests.models.asking import wait_until
from tests.support.jobs import COMMAND, cli, id_in, looking, read_rows, write_questions, write_rows
from tests.support.server import DROP, MALFORMED, SILENCE, Response, Server, completion, error

QUESTIONS = 48


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_questions(tmp_path_factory.mktemp("data"), QUESTIONS, videos=8)


@pytest.fixture
def server():
    with Server(looking) as server:
        yield server


class Runner:
    def __init__(self, data, server, out):
        self.server, self.out = server, out
        self.options = {"data": data, "model": "openai/m", "out": out, "frames": 4}

    def __call__(self, **changes):
        return crosslens.run("custom", **self.options | {"base_url": self.server.url} | changes)

    def arguments(self, *more):
        flags = [text for name, value in self.options.items() for text in (f"--{name}", str(value))]
        return ["run", "custom", *flags, "--base-url", self.server.url, *map(str, more)]

    def start(self, *more):
        return subprocess.Popen(
            [*COMMAND, *self.arguments(*more)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )

    def stored(self):
        calls = RunFolder(self.out).calls
        return {call.question for call in calls if call.is_answered and call.role == "model"}

    def finish(self, script=looking):
        """Resume against a healthy server, and hold the result to the clean one."""
        stored, before = self.stored(), len(self.server.requests)
        self.server.script = script
        summary = self()
        asked = Counter(map(id_in, self.server.requests[before:]))
        assert asked == {f"q{n}": 1 for n in range(QUESTIONS) if f"q{n}" not in stored}
        assert summary.scores["overall"].value == pytest.approx(2 / 3)
        assert summary == self(out=self.out.with_name("clean"))


@pytest.fixture
def run(data, server, tmp_path):
    return Runner(data, server, tmp_path / "run")


def signalled_at(run, request_number, how):
    """Start the command, and signal it as the server receives a given request."""
    reached = threading.Event()

    def script(request):
        if request.number >= request_number:
            reached.set()
            return SILENCE if how == signal.SIGINT else looking(request)
        return looking(request)

    run.server.script = script
    process = run.start("--concurrency", 4)
    assert reached.wait(60)
    workers = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(how)
    _, said = process.communicate(timeout=60)
    assert not psutil.wait_procs(workers, timeout=20)[1]
    run.server.drain()
    return said.decode()


def test_kill_at_random_moments(run, server):
    rng = random.Random(0)
    server.delay = 0.03
    for _ in range(3):
        stored, before = run.stored(), server.count
        signalled_at(run, before + rng.randrange(1, 10), signal.SIGKILL)
        asked = set(map(id_in, server.requests[before:]))
        assert stored <= run.stored() and not asked & stored
        assert len(asked - run.stored()) <= 4
    server.delay = 0
    run.finish()


def test_ctrl_c_does_not_wait_for_a_silent_server(run, takes_signals):
    said = signalled_at(run, 10, signal.SIGINT)

    assert "Traceback" not in said and "same command" in said
    assert not json.loads((run.out / "summary.json").read_text())["complete"]
    run.finish()


def test_a_storm_of_server_faults(run, server):
    rng = random.Random(1)
    faults = [
        error(429, headers={"retry-after-ms": "10"}), error(500), error(503), DROP, SILENCE,
        MALFORMED, Response(200, b""), Response(200, {"choices": []}), Response(502, b"<html>"),
    ]  # fmt: skip
    plan = {
        number: faults[turn % len(faults)] for turn, number in enumerate(rng.sample(range(48), 18))
    }
    server.script = lambda request: plan.get(request.number) or looking(request)

    run(timeout=1.5)

    assert server.count >= QUESTIONS + 16
    run.finish()


def test_a_server_that_goes_away_for_a_while(run, server):
    def outage():
        server.stop()
        time.sleep(1)
        server.start()

    away = threading.Thread(target=outage)

    def script(request):
        if request.number == 12:
            away.start()
        return looking(request)

    server.script, server.delay = script, 0.02
    assert run(concurrency=4).complete
    away.join()
    run.finish()


def test_a_full_disk(run):
    run(out=run.out.with_name("warm"))
    room = (run.out.with_name("warm") / "asked.jsonl").stat().st_size + 100
    # Long replies fill their file to the limit while every other file still fits.
    run.server.script = lambda request: looking(request) + " " * 2000

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    done = cli(*run.arguments(), preexec_fn=limit_file_size)

    assert done.returncode == 1 and "Make room" in done.stderr
    assert 0 < len(run.stored()) < QUESTIONS
    run.finish(run.server.script)


@pytest.mark.parametrize("hard", [128, 4096])
def test_more_requests_at_once_than_files_may_be_open(tmp_path, server, hard):
    run = Runner(write_questions(tmp_path, 200), server, tmp_path / "run")
    server.script, server.delay = lambda request: "A", 0.3

    def limit_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, hard))

    done = cli(*run.arguments("--concurrency", 512), preexec_fn=limit_files)

    assert done.returncode == 0 and server.count == 200
    assert ("ulimit -n" in done.stderr) == (hard == 128)


def test_a_torn_last_line(run):
    run(concurrency=1)
    for file in (*(run.out / "replies").iterdir(), *(run.out / "calls").iterdir()):
        file.write_bytes(file.read_bytes()[:-25])

    assert len(run.stored()) == QUESTIONS - 1
    run.finish()


@pytest.mark.parametrize("harm", ["corrupt", "truncate", "delete"])
def test_a_harmed_cache(run, harm):
    run(out=run.out.with_name("warm"))
    rng = random.Random(2)
    files = [path for path in Path(os.environ["CROSSLENS_CACHE"]).rglob("*") if path.is_file()]
    assert files
    for path in files:
        content = bytearray(path.read_bytes())
        for position in rng.sample(range(len(content)), len(content) // 50):
            content[position] ^= 0xFF
        path.write_bytes(content if harm == "corrupt" else content[: len(content) // 2])
    if harm == "delete":
        shutil.rmtree(os.environ["CROSSLENS_CACHE"])
    run.finish()


def test_the_cache_deleted_in_mid_run(run, server):
    def script(request):
        if request.number % 10 == 3:
            shutil.rmtree(os.environ["CROSSLENS_CACHE"], ignore_errors=True)
        return looking(request)

    server.script = script
    assert run(concurrency=2).complete
    run.finish()


def test_two_runs_share_one_cache_and_concurrency_changes_nothing(run):
    with ThreadPoolExecutor() as pool:
        one = pool.submit(run, concurrency=1)
        many = pool.submit(run, concurrency=64, out=run.out.with_name("other"))
    assert one.result() == many.result()
    run.finish()


def test_a_second_process_on_the_same_folder_is_refused(run, server):
    arrived, release = threading.Event(), threading.Event()
    server.script = lambda request: (arrived.set(), release.wait(60), looking(request))[-1]
    with ThreadPoolExecutor() as pool:
        first = pool.submit(run)
        assert arrived.wait(60)
        second = cli(*run.arguments())
        release.set()

    assert second.returncode == 2 and "Another process" in second.stderr
    assert first.result().complete and server.count == QUESTIONS


@pytest.mark.parametrize(("first", "second"), [(None, "0/2"), ("0/2", "0/3"), ("1/2", None)])
def test_overlapping_shards_are_refused(run, server, first, second):
    arrived, release = threading.Event(), threading.Event()
    server.script = lambda request: (arrived.set(), release.wait(60), looking(request))[-1]
    with ThreadPoolExecutor() as pool:
        pool.submit(run, shard=first)
        assert arrived.wait(60)
        with pytest.raises(crosslens.InputError, match="overlap"):
            run(shard=second)
        release.set()
    run.finish()


def billed_by(server):
    """At a dollar a thousand tokens of input, for every request that the server got."""
    return server.billed_tokens / 1000


@pytest.mark.parametrize(
    "answer",
    [MALFORMED, SILENCE, DROP, completion("A", "abort"), completion(""), error(504)],
    ids=["unparsable", "silent", "dropped", "aborted", "empty", "proxy"],
)
def test_max_cost_holds_over_runs_in_which_no_reply_counts(run, server, answer):
    server.script = lambda request: "A" if request.number == 0 else answer
    for _ in range(3):
        with pytest.raises(crosslens.RunStopped, match="`max_cost`") as stopped:
            run(max_cost=3, price={"openai/m": "1000,0"}, timeout=0.3)
    assert 1.5 < billed_by(server) <= stopped.value.summary.usage.dollars <= 3


def test_max_cost_holds_over_kills(run, server):
    # The cap has room for both rounds whole: the probes, a reply and four requests held.
    capped = ("--max-cost", 9, "--price", "openai/m=1000,0", "--concurrency", 4)
    for _ in range(2):
        before = server.count
        server.script = lambda request, before=before: "A" if request.number == before else SILENCE
        process = run.start(*capped)
        wait_until(lambda before=before: server.count >= before + 5)
        process.kill()
        process.communicate()
        server.drain()
    server.script = looking

    assert "--max-cost" in cli(*run.arguments(*capped)).stderr
    assert 7 < billed_by(server) <= 9


def test_max_cost_holds_when_a_run_goes_on_in_shards(run, server):
    for shard in (None, "1/3", "2/3", "0/3"):
        with pytest.raises(crosslens.RunStopped, match="`max_cost`"):
            run(shard=shard, max_cost=5, price={"openai/m": "1000,0"})
    assert 4 < billed_by(server) <= 5


@pytest.mark.parametrize(
    ("refusal", "named"),
    [
        ("This model's maximum context length is 4096 tokens. You requested 9000.", "context"),
        ("At most 2 image(s) may be provided in one request.", "--frames 2 would fit"),
    ],
)
def test_a_limit_of_the_server_is_named_and_no_score_is_shown(run, server, refusal, named):
    server.script = lambda request: error(400, refusal)

    done = cli(*run.arguments())

    assert done.returncode == 1 and named in done.stderr and "overall" not in done.stdout
    assert not json.loads((run.out / "summary.json").read_text())["complete"]


def test_a_judge_that_answers_401(data, server, tmp_path):
    rows = [{**row, "answer": "the gate", "options": None} for row in read_rows(data)[:6]]
    questions = write_rows(data.with_name("open.jsonl"), [row | {"kind": "open"} for row in rows])
    run = Runner(questions, server, tmp_path / "run")
    denied = error(401, "Incorrect API key provided.")
    server.script = lambda request: denied if request.model == "judge" else "a fence"

    with pytest.raises(crosslens.RunStopped, match=r"openai/judge.*(401|key)") as stopped:
        run(judge="openai/judge")

    summary = stopped.value.summary
    assert summary.counts["unjudged"] == 6 and not summary.scores and len(run.stored()) == 6


def test_max_cost_stops_cleanly_and_resumably(run, server):
    options = {"price": {"openai/m": "1000,0"}, "concurrency": 8}
    with pytest.raises(crosslens.RunStopped, match="`max_cost`") as stopped:
        run(max_cost=5, **options)
    billed = billed_by(server)
    assert 3 < billed <= 5 and stopped.value.summary.usage.dollars == pytest.approx(billed)

    with pytest.raises(crosslens.RunStopped):  # what was spent before still counts
        run(max_cost=5, **options)
    assert billed_by(server) <= 5
    assert run(max_cost=100, **options).complete and server.count == QUESTIONS


def test_shards_together_keep_under_max_cost(run, server):
    def spend(shard):
        with pytest.raises(crosslens.RunStopped, match="`max_cost`"):
            run(shard=shard, max_cost=6, price={"openai/m": "1000,0"})

    with ThreadPoolExecutor() as pool:
        list(pool.map(spend, ["0/2", "1/2"]))

    assert 3 < billed_by(server) <= 6
