import json
import random
import re
from collections import Counter

import pytest

import crosslens
from crosslens import InputError
from crosslens.core import Question
from crosslens.core.sample import draw_sample
from crosslens.models.providers.openai import OpenAIProvider
from tests.support.jobs import cli, read_rows, write_rows
from tests.support.server import Server, error
from tests.support.videos import read_frame, write_image

WAYS = ["north", "east", "south", "west"]
COUNT = 32


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Each question is about a number that one of its two cameras shows."""
    folder, draw, rows = tmp_path_factory.mktemp("data"), random.Random(1), []
    for camera in range(2):
        for number in range(4):
            write_image(folder / f"{camera}-{number}.png", number, camera=camera)
    for n in range(COUNT):
        numbers, options = [draw.randrange(4), draw.randrange(4)], draw.sample(WAYS, 4)
        views = [("Door", f"0-{numbers[0]}.png"), ("Hall", f"1-{numbers[1]}.png")]
        rows.append(
            {
                "id": f"q{n}",
                "group": f"scene{n}",
                "videos": [{"name": name, "path": path} for name, path in draw.sample(views, 2)],
                "question": f"Item {n}: which way does camera {n % 2} say?",
                "options": options,
                "answer": "ABCD"[options.index(WAYS[numbers[n % 2]])],
            }
        )
    return write_rows(folder / "questions.jsonl", rows)


@pytest.fixture(autouse=True)
def _one_cache(data, monkeypatch):
    monkeypatch.setenv("CROSSLENS_CACHE", str(data.parent / "cache"))


def seeing(*cameras):
    """A model that reads these cameras, and otherwise says north."""

    def script(request):
        camera = int(re.search(r"camera (\d) say", request.text)[1])
        seen = dict(map(read_frame, request.images)) if camera in cameras else {}
        return re.search(rf"(\w)\. {WAYS[seen.get(camera, 0)]}", request.text)[1]

    return script


def diagnose(data, out, script, **options):
    with Server(script) as server:
        options |= {"model": "openai/m", "base_url": server.url, "concurrency": 2}
        return crosslens.diagnose("custom", data=data, out=out, **options), server.requests


@pytest.mark.parametrize(
    ("script", "matter", "words"),
    [
        (seeing(0, 1), {"the video", "the extra cameras"}, "uses several cameras"),
        (seeing(1), {"the video"}, "best one alone is Hall"),
        (seeing(), set(), "no clear effect"),
        (lambda request: "A", {"the option order"}, "picks A 100% of the time, where 25%"),
    ],
    ids=["sees both", "sees one camera", "ignores the video", "always A"],
)
def test_scripted_models_get_their_known_verdict(data, tmp_path, script, matter, words):
    diagnosis, requests = diagnose(data, tmp_path, script)
    effects = {finding.worth.name: finding.effect for finding in diagnosis.findings}
    for name in ("the video", "the extra cameras", "the option order"):
        assert effects[name] == ("positive" if name in matter else "none"), name
    assert any(words in " ".join([f.verdict, *f.remarks]) for f in diagnosis.findings)
    # Plain, blind, two views and three further rotations.
    assert len(requests) == len({request.raw for request in requests}) == 7 * COUNT


def test_no_request_is_sent_twice_across_reuse_resumption_and_studies(data, tmp_path, monkeypatch):
    with Server(seeing(0, 1)) as server:
        earlier = tmp_path / "earlier"
        crosslens.run("custom", data=data, model="openai/m", base_url=server.url, out=earlier)

    opened, connect = [], OpenAIProvider.connect
    monkeypatch.setattr(OpenAIProvider, "connect", lambda *a: opened.append(1) or connect(*a))

    def refuses_blind(request):
        return seeing(0, 1)(request) if request.images else error(400, f"No {request.number}")

    options = {"limit": 4, "reuse": earlier}
    first, requests = diagnose(data, tmp_path / "out", refuses_blind, **options)
    assert not first.complete and "failed" in first.skipped["video"]
    assert len(requests) == 4 * 6 and len(opened) == 1

    # Dropping one of two views, more frames of a still and adjacent ones are all old requests.
    options["studies"] = "video,cameras,drop,frames,consecutive"
    second, requests = diagnose(data, tmp_path / "out", seeing(0, 1), **options)
    assert second.complete and [request.images for request in requests] == [[]] * 4
    assert diagnose(data, tmp_path / "out", seeing(), **options)[0].requests == 0
    assert len(opened) == 2
    assert crosslens.compare(tmp_path / "out/plain", tmp_path / "out/blind")[0].paired

    larger = {"limit": 5, "studies": "video"}
    with pytest.raises(InputError, match="another sample"):
        diagnose(data, tmp_path / "out", seeing(), **larger)
    larger["reuse"] = tmp_path / "out"
    assert diagnose(data, tmp_path / "larger", seeing(), **larger)[0].requests == 2


def test_two_scenes_speak_only_for_themselves(data, tmp_path):
    rows = [row | {"group": f"scene{n // 16}"} for n, row in enumerate(read_rows(data))]
    few = write_rows(data.with_name("few.jsonl"), rows)
    video = diagnose(few, tmp_path, seeing(0, 1), studies="video")[0].findings[1]
    assert (video.effect, video.verdict) == ("none", "uses the video, on this footage")


def test_a_judge_decides_each_reply_once(data, tmp_path):
    row = {"videos": [str(data.parent / "0-0.png")], "kind": "open", "answer": "north"}
    rows = [row | {"question": f"Where is {n}?"} for n in range(3)]
    questions = write_rows(tmp_path / "open.jsonl", rows)

    def script(request):
        return '{"correct": true}' if request.model == "judge" else "upwards"

    with pytest.raises(InputError, match="needs a judge"):
        diagnose(questions, tmp_path / "out", script)
    diagnosis, requests = diagnose(questions, tmp_path / "out", script, judge="openai/judge")
    assert Counter(request.model for request in requests) == {"m": 6, "judge": 3}
    assert diagnosis.complete and set(diagnosis.skipped) == {"cameras", "order"}


def test_replies_that_give_no_answer_are_pointed_out(data, tmp_path):
    with Server(lambda request: "A" if request.images else "I see no video.") as server:
        model = "--model", "openai/m", "--base-url", server.url
        sample = "--studies", "video", "--limit", 5
        done = cli("diagnose", "custom", "--data", data, "--out", tmp_path, *model, *sample)
    assert done.returncode == 0 and "100% of replies gave no answer without it" in done.stdout
    assert json.loads((tmp_path / "diagnosis.json").read_text())["sample"] == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"studies": "camera"}, "Did you mean 'cameras'"),
        ({"blind": True}, "`studies` video"),
        ({"studies": "cues"}, "Pass `cues`"),
        ({"limit": 0}, "at least 1"),
    ],
)
def test_mistakes_are_refused_before_any_request(data, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        crosslens.diagnose("custom", data=data, model="openai/m", out=tmp_path, **options)


def test_the_sample_is_proportional_seeded_and_nested():
    tasks = ["large"] * 700 + ["small"] * 298 + ["rare"] * 2
    pool = [Question(id=str(n), task=task, kind="open", text="") for n, task in enumerate(tasks)]

    def ids(questions, size, seed):
        return {question.id for question in draw_sample(questions, size, seed)}

    shares = Counter(question.task for question in draw_sample(pool, 101, 0))
    assert shares == {"large": 70, "small": 30, "rare": 1}
    assert ids(pool, 50, 0) == ids(pool[::-1], 50, 0) < ids(pool, 100, 0) != ids(pool, 100, 1)
