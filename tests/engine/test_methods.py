"""A user's own model, method and sampler, and the two built-in methods."""

import json
import random
import threading
import time
from functools import partial
from itertools import groupby

import pytest

import crosslens
from tests.support import crossvid
from tests.support.jobs import LETTERS, cli, id_in, looking, read_rows, write_rows
from tests.support.server import Server, completion, error
from tests.support.videos import read_frame


def camera_of(request):
    return LETTERS[read_frame(request.images[0].data)[0]]


@pytest.fixture
def local(run):
    return partial(run, base_url=None)


class TestModels:
    def test_a_function_is_told_each_frames_camera_and_time(self, local, data):
        videos = [{"path": "cam0.mp4", "name": "Gate", "offset": 100}, "cam1.mp4"]
        write_rows(data, [read_rows(data)[0] | {"videos": videos}])
        seen = []

        summary = local(model=lambda request: seen.extend(request.images) or camera_of(request))

        assert summary.scores["overall"].value == 1
        assert [image.view for image in seen] == ["Gate", "Gate", "Video 2", "Video 2"]
        assert [image.seconds for image in seen] == pytest.approx([100, 101.9, 0, 1.9])

    def test_a_function_is_called_one_at_a_time(self, local):
        busy = threading.Lock()

        def model(request):
            assert busy.acquire(blocking=False)
            time.sleep(0.01)
            busy.release()
            return "A"

        assert local(model=model).complete

    def test_an_object_answers_batches_and_a_fault_ends_only_its_question(self, local):
        class Model:
            def __init__(self):
                self.sizes = []

            def reply_batch(self, requests):
                self.sizes.append(len(requests))
                time.sleep(0.1)
                assert not any(id_in(request) == "q5" for request in requests), "no q5"
                return map(camera_of, requests)

        summary = local(model=(model := Model()))

        assert summary.scores["overall"].value == pytest.approx(11 / 12) and max(model.sizes) > 1
        assert "no q5" in next(iter(summary.problems))

    def test_old_replies_are_not_passed_off_as_new_ones(self, local, tmp_path):
        said = {"letter": "A"}
        again = partial(local, model=lambda request: said["letter"])
        first = again()
        said["letter"] = "nothing"

        for options in ({}, {"out": tmp_path / "new", "reuse": tmp_path / "run"}):
            with pytest.raises(crosslens.InputError, match=r"`revision` unnamed-\w+"):
                again(**options)
        with pytest.raises(crosslens.InputError, match="weights"):
            again(revision="step-2")
        assert again(revision=first.weights["revision"]) == first

    def test_a_file_needs_no_package(self, data, tmp_path):
        (tmp_path / "letters.py").write_text("FIRST = 'A'")
        (tmp_path / "mine.py").write_text(
            "from letters import FIRST\n"
            "def answer(request): return FIRST\n"
            "def ends(question, view, timeline, count): return [len(timeline) - 1]\n"
            "def twice(question, context): return context.ask(context.ask('Hi').text).text\n"
        )
        line = ["run", "custom", "--data", data, "--out", "run", "--revision", 1, "--json",
                "--method", "mine.py:twice", "--sampler", "mine.py:ends"]  # fmt: skip

        done = cli(*line, "--model", "py/mine.py:answer", cwd=tmp_path)
        typo = cli(*line, "--model", "py/mine.py:anwser", "--out", "other", cwd=tmp_path)

        summary = json.loads(done.stdout)
        assert summary["scores"]["overall"]["value"] == 0.25
        assert summary["protocol"]["method"].startswith("twice:")
        assert typo.returncode == 2 and "Did you mean 'answer'" in typo.stderr


def zoom(question, context):
    assert question.answer is None and not question.details
    chat = context.chat()
    chat.ask([*context.frames(view=2, start=0.5, end=1, count=2), "What is there?"])
    return chat.ask([*context.frames(view="video 1", count=1), question.text]).text


def last_turn(request):
    return looking(request) if "Item" in request.text else "A yard."


class TestMethods:
    def test_a_conversation_arrives_turn_by_turn_and_every_call_is_costed(self, run, server):
        server.script = last_turn
        summary = run(method=zoom, price={"openai/m": "1000,0"})

        assert summary.scores["overall"].value == pytest.approx(8 / 12) and server.count == 24
        assert summary.usage.dollars == pytest.approx(server.billed_tokens / 1000)
        opening = next(r for r in server.requests if "Item" not in r.text)
        assert [read_frame(image)[1] for image in opening.images] == [5, 10]
        _, said, _ = next(r for r in server.requests if "Item" in r.text).body["messages"]
        assert said == {"role": "assistant", "content": "A yard."}

    def test_resuming_repeats_no_call(self, run, server):
        server.script = lambda r: error(400) if "q3:" in r.text else last_turn(r)
        assert not run(method=zoom).complete
        server.script, before = last_turn, server.count

        assert run(method=zoom).complete
        assert [id_in(request) for request in server.requests[before:]] == ["q3"]

    def test_other_code_is_another_protocol(self, run):
        def make(count):
            return lambda question, context: context.ask(
                [*context.frames(count=count), question.text]
            )

        assert run(method=make(1)) == run(method=make(1))
        for other in (make(2), zoom, None):
            with pytest.raises(crosslens.InputError, match="method was"):
                run(method=other)

    def test_a_second_model_is_called_through_the_same_budget(self, run, server, tmp_path):
        with Server(lambda request: "A caption.") as helper:

            def method(question, context):
                frames = context.frames(count=8)
                caption = context.ask(frames, model="openai/small", base_url=helper.url)
                return context.ask([caption.text, *context.frames(count=1), question.text])

            prices = {"openai/m": "0,0", "openai/small": "1000,0"}
            with pytest.raises(crosslens.RunStopped, match="`max_cost`"):
                run(method=method, price=prices, max_cost=5)
            assert run(method=method, price=prices, max_cost=50).complete
        assert helper.count == server.count == 12

    def test_it_cannot_look_past_a_span_or_an_ablation(self, run, server, data, tmp_path):
        videos = [{"path": "cam0.mp4", "start": 0.5, "end": 1}, "cam1.mp4"]
        write_rows(data, [read_rows(data)[0] | {"videos": videos}])

        def greedy(question, context):
            return context.ask([*context.frames(1, 0, 99, 50), *context.frames(2), question.text])

        run(method=greedy, drop_view=2)
        assert [read_frame(image) for image in server.requests[0].images] == [
            (0, n) for n in range(5, 11)
        ]

    def test_a_cut_off_reply_stays_cut_off(self, run, server):
        server.script = lambda request: completion("Well, let me", "length")
        summary = run(method=lambda question, context: context.ask(question.text).text)
        assert summary.counts["truncated"] == 12

    def test_a_bug_stops_the_run_and_names_its_line(self, run, server):
        def broken(question, context):
            return context.ask(context.request()).txt

        with pytest.raises(crosslens.RunStopped, match=r"txt.*test_methods.py, line"):
            run(method=broken, concurrency=1)
        assert server.count == 8

    def test_the_majority_wins_and_each_vote_is_asked_for_once(self, run, server):
        def script(request):
            turn = sum(id_in(other) == id_in(request) for other in server.requests)
            return looking(request) if turn in (2, 5) else ["", "D", "", "Hm.", "Hm."][turn]

        server.script = script
        summary = run(samples=5)

        assert summary.scores["overall"].value == pytest.approx(8 / 12) and server.count == 60
        assert summary.protocol.generation.temperature == 0.7

    def test_explore_keeps_to_the_frame_budget(self, run, server, tmp_path):
        server.script = lambda request: "B" if "No more" in request.text else "LOOK 2 0.5 1.5"
        summary = run(method="explore", frames=16, limit=1)

        assert [len(request.images) for request in server.requests] == [4, 4, 4, 4]
        assert [read_frame(image)[1] for image in server.requests[1].images] == [5, 8, 11, 15]
        assert summary.counts["answered"] == 1 and summary.protocol.method == "explore"

    def test_a_look_is_never_read_as_an_answer(self, run, server, data):
        write_rows(data, [{"videos": ["cam0.mp4"], "question": "When?", "answer": [1, 1.5]}])
        server.script = lambda request: "LOOK 7 1 1.5"
        assert run(method="explore", frames=8).counts["unreadable"] == 1 and server.count == 4


class TestSamplers:
    def test_its_frames_are_the_ones_sent(self, run, server):
        def middle(question, view, timeline, count):
            assert question.answer is None
            return random.sample(range(8, 8 + count), count)

        assert run(sampler=middle).protocol.sampler.startswith("middle:")
        assert {tuple(read_frame(i)[1] for i in r.images) for r in server.requests} == {
            (8, 9, 8, 9)
        }

    @pytest.mark.parametrize(
        ("chosen", "said"), [([20], "frame 20"), ([1, 2, 3], "3 frames"), ([0.5], "integer")]
    )
    def test_a_bad_choice_sends_nothing(self, run, server, chosen, said):
        (problem,) = run(sampler=lambda *given: chosen, limit=1).problems
        assert said in problem and server.count == 0


def test_ask_prints_the_reply(data, server):
    server.script = lambda request: f"{len(request.images)} frames."
    videos = [data.with_name(f"cam{n}.mp4") for n in (2, 3)]

    done = cli("ask", *videos, "--question", "Who {waves}?", "--model", "openai/m",
               "--base-url", server.url, "--frames", 6)  # fmt: skip

    assert (done.returncode, done.stdout) == (0, "6 frames.\n")
    assert server.requests[0].text.strip().endswith("Who {waves}?")
    assert crosslens.ask(videos[0], "Which?", model=camera_of) == "C"
    (prompts := videos[0].with_name("prompts.toml")).write_text('reqest = "{footage}"')
    with pytest.raises(crosslens.InputError, match="reqest"):
        crosslens.ask(videos[0], "Which?", model=camera_of, prompts=prompts)


@pytest.mark.parametrize("options", [{"input": "video"}, {"method": "explore"}])
def test_the_times_of_segments_do_not_give_away_their_order(tmp_path, options):
    data, seen = crossvid.write_questions(crossvid.write_media(tmp_path)), []
    usual = {"data": data, "tasks": "PSS", "frames": 24, "out": tmp_path / "run"}

    crosslens.run("crossvid", model=lambda r: seen.append(r) or "LOOK 1 1.5 2", **usual, **options)

    # Segment 1 is 5 to 6 s and 8 to 9 s of the video, and each lasts 2 s.
    for _, frames in groupby(seen[0].frames, lambda frame: frame.view):
        times = [frame.seconds for frame in frames]
        assert times == sorted(times) and (times[0], times[-1]) == pytest.approx((0, 2), abs=0.11)
    assert "5.0" not in seen[0].text
    if "method" in options:
        look = [part for part in seen[1].messages[-1].content if not isinstance(part, str)]
        assert read_frame(look[0].data)[1] == 85
