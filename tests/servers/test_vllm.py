"""vLLM's real front end, behind a server that answers "A" to whatever that has rendered."""

import base64
import io
import re
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby

import av
import httpx2
import pytest

import crosslens
from crosslens.core import Image
from crosslens.runs import RunFolder
from tests.servers.programs import vllm
from tests.support import crossvid, image_lists
from tests.support.jobs import write_json, write_questions, write_rows
from tests.support.server import Response, Server, completion
from tests.support.videos import write_video

BENCHMARKS = ["crossvid", "crossview", "mmsi-video", "egocross"]
STRINGS = ("--chat-template-content-format", "string")


@dataclass
class Seen:
    prompt: str
    body: dict


class FrontEnd(Server):
    def __init__(self, root):
        super().__init__(self._forward)
        self.hides_probes = False
        self.client = httpx2.Client(base_url=root, timeout=300, trust_env=False)
        self.errors = []
        self.models, self.seen = self.client.get("/v1/models").json()["data"], []

    def run(self, benchmark, data, out, **options):
        self.seen.clear()
        options = {"model": "openai/m", "base_url": self.url, "concurrency": 1} | options
        summary = crosslens.run(benchmark, data=data, out=out, **options)
        self.errors = [
            each.error for each in RunFolder(out).latest_attempts().values() if each.error
        ]
        return summary

    def _forward(self, request):
        is_chat = request.path == "/v1/chat/completions"
        answer = self.client.post(request.path + "/render" * is_chat, json=request.body)
        if not (is_chat and answer.is_success):
            return Response(answer.status_code, answer.content)
        tokens = answer.json()["token_ids"]
        prompt = self.client.post("/detokenize", json={"tokens": tokens}).json()["prompt"]
        self.seen.append(Seen(prompt, request.body))
        return completion("A", usage={"prompt_tokens": len(tokens), "completion_tokens": 1})


@contextmanager
def front_end(tmp_path_factory, model, *flags):
    with (
        vllm(tmp_path_factory.mktemp("vllm") / "log", model, *flags) as root,
        FrontEnd(root) as end,
    ):
        yield end


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """For each benchmark its folder and options. Its frames are at most two a second."""
    root = tmp_path_factory.mktemp("data")
    names = [f"videos/{camera}.mp4" for camera in range(4)]
    for camera, name in enumerate(names):
        write_video(root / name, 60 + 7 * camera, camera=camera, fps=1)
    videos = [name.removeprefix("videos/") for name in names]
    segments = {"1": [[40, 46], [50, 56]], "2": [[0, 15]], "3": [[20, 35]]}
    crossvid.write_questions(
        root,
        CC=[crossvid.row("CC", videos=videos)],
        PSS=[crossvid.row("PSS", video=videos[0], segments=segments)],
    )
    row = {"question": "Who leaves?", "options": ["A. One", "B. Two"], "answer": "B"}
    write_json(root / "meva/qa_temporal.json", [row | {"scene_id": "a", "video_paths": names[:2]}])
    image_lists.write_mmsi(root / "mmsi", [image_lists.mmsi_row(1, (40, 21), images=1)])
    image_lists.write_egocross(root / "ego", [image_lists.egocross_row(1, frames=5)])
    return {
        "crossvid": (root, {"frames": 24}),
        "crossview": (root, {"frames": 40}),
        "mmsi-video": (root / "mmsi", {}),
        "egocross": (root / "ego", {}),
    }


def meant(benchmark, data, tmp_path, **options):
    """Return the requests of a run as a Python model gets them."""
    requests, (folder, own) = [], data[benchmark]

    def model(request):
        return requests.append(request) or "A"

    crosslens.run(benchmark, data=folder, model=model, out=tmp_path / "meant", **own | options)
    return requests


def assert_in_order(request, prompt, pictures):
    """Text has to stand between the same pictures. `pictures` is the pattern of one, or a pair."""
    pattern = ""
    for is_text, parts in groupby(request.parts, lambda part: isinstance(part, str)):
        if is_text:
            pattern += r"\s*".join(re.escape(word) for word in " ".join(parts).split()) + r"\s*"
        else:
            count = sum(1 if isinstance(p, Image) else (len(p.frames) + 1) // 2 for p in parts)
            pattern += rf"(?:{pictures}\s*){{{count}}}"
    assert re.search(pattern, prompt), prompt
    assert len(re.findall(pictures, prompt)) == len(request.images) + sum(
        (len(video.frames) + 1) // 2 for video in request.videos
    )


QWEN_PICTURES = (
    r"(?:<\|vision_start\|>)?(?:<[\d.]+ seconds>)?<\|vision_start\|>(?:<\|(?:image|video)_pad\|>)+"
    r"(?:<\|vision_end\|>)+"
)


def assert_times(request, prompt, tolerance=None):
    """Qwen3-VL is told the mean time of each pair of frames."""
    told = iter(map(float, re.findall(r"<([\d.]+) seconds>", prompt)))
    for video in request.videos:
        times = video.seconds + video.seconds[-1:]
        step = (times[-1] - times[0]) / (len(video.frames) - 1)
        for first, second in zip(times[::2], times[1::2], strict=False):
            assert next(told) == pytest.approx((first + second) / 2, abs=tolerance or step)
    assert next(told, None) is None


def read_pictures(body):
    """Return the bytes of every picture in a request, or the name that stands for them."""
    found = []
    for block in body["messages"][-1]["content"]:
        if block["type"] != "text" and block[block["type"]] is None:
            found.append(block["uuid"])
        elif block["type"] != "text":
            kind, _, encoded = block[block["type"]]["url"].partition(",")
            files = [base64.b64decode(each) for each in encoded.split(",")]
            if "mp4" in kind:
                with av.open(io.BytesIO(files[0])) as container:
                    files = [bytes(packet) for packet in container.demux() if packet.size]
            found += files
    return found


def write_clip(tmp_path, *views):
    write_video(tmp_path / "clip.mp4", 1200, fps=10)
    videos = [
        {"path": "clip.mp4", "name": f"v{n}", "start": a, "end": b}
        for n, (a, b) in enumerate(views)
    ]
    row = {"id": "q", "videos": videos, "question": "Who?", "options": ["x", "y"], "answer": "A"}
    return write_rows(tmp_path / "questions.jsonl", [row])


class TestQwenAtItsDefaults:
    @pytest.fixture(scope="class")
    @staticmethod
    def server(tmp_path_factory):
        with front_end(tmp_path_factory, "qwen") as server:
            yield server

    @pytest.mark.parametrize("input", ["images", "video"])
    @pytest.mark.parametrize("benchmark", BENCHMARKS)
    def test_every_frame_arrives_in_order_and_on_time(
        self, server, data, tmp_path, benchmark, input
    ):
        folder, options = data[benchmark]
        requests = meant(benchmark, data, tmp_path, input=input)
        server.run(benchmark, folder, tmp_path / "run", input=input, **options)

        assert len(server.seen) == len(requests) > 0
        for request, seen in zip(requests, server.seen, strict=True):
            assert bool(request.videos) == (input == "video")
            assert_in_order(request, seen.prompt, QWEN_PICTURES)
            assert_times(request, seen.prompt)
            for frame, sent in zip(request.frames, read_pictures(seen.body), strict=True):
                assert sent in (frame.data, frame.digest)

    @pytest.mark.parametrize("input", ["images", "video"])
    def test_frames_go_once_and_give_the_same_prompt_by_name(self, server, tmp_path, input):
        questions = write_questions(tmp_path, 3, videos=2, question="Who?")
        server.run("custom", questions, tmp_path / "run", frames=6, input=input)

        first, *later = server.seen
        assert any(isinstance(each, bytes) for each in read_pictures(first.body))
        assert all(isinstance(each, str) for seen in later for each in read_pictures(seen.body))
        assert first.prompt in [seen.prompt for seen in later]

    def test_a_dense_video_stops_the_run_before_any_question(self, server, tmp_path):
        span, words = (0, 8), "keeps only about 16 of a video's 64"
        with pytest.raises(crosslens.RunStopped, match=f"{words}.*--trust-request-mm-kwargs"):
            server.run(
                "custom", write_clip(tmp_path, span), tmp_path / "run", frames=64, input="video"
            )
        assert not server.seen

    def test_a_video_that_starts_late_is_refused(self, server, tmp_path):
        server.run(
            "custom", write_clip(tmp_path, (100, 116)), tmp_path / "run", frames=8, input="video"
        )
        (error,) = server.errors
        assert "--trust-request-mm-kwargs" in error and not server.seen

    def test_a_proxy_that_loses_a_tenth_is_caught(self, server, tmp_path, monkeypatch):
        def lose(request):
            if request.path.endswith("completions"):
                blocks = request.body["messages"][-1]["content"]
                images = [block for block in blocks if block["type"] == "image_url"]
                for block in images[: len(images) // 10]:
                    blocks.remove(block)
            return server._forward(request)

        monkeypatch.setattr(server, "script", lose)
        with pytest.raises(crosslens.RunStopped, match="about 18 of the 20 images"):
            server.run("custom", write_clip(tmp_path, (0, 60)), tmp_path / "run", frames=20)

    def test_check_tells_real_costs_with_no_work_for_the_model_but_one_copy(self, server, tmp_path):
        options = {"data": write_clip(tmp_path, (0, 60)), "model": "openai/m", "frames": 16}
        images, video = (
            crosslens.check("custom", base_url=server.url, input=input, probe=True, **options)
            for input in ("images", "video")
        )
        server.run("custom", options["data"], tmp_path / "run", frames=16)
        (found,) = images.servers.values()
        assert images.ok and video.ok and found.keeps_order and found.context_tokens == 65_536
        ((_, cost),) = found.frame_tokens
        assert (cost - 2) * 16 == server.seen[0].prompt.count("<|image_pad|>")
        assert (
            video.expenses["openai/m"].input_tokens < images.expenses["openai/m"].input_tokens / 2
        )


def test_a_template_of_strings_is_caught_before_any_question(tmp_path_factory, data, tmp_path):
    with (
        front_end(tmp_path_factory, "qwen", *STRINGS) as server,
        pytest.raises(crosslens.RunStopped, match="--interleave-mm-strings"),
    ):
        server.run("crossvid", data["crossvid"][0], tmp_path / "run", frames=8)
    assert not server.seen


class TestQwenWithTheRemedies:
    """Its cache of media is off too, so every name that is sent alone is a miss."""

    @pytest.fixture(scope="class")
    @staticmethod
    def server(tmp_path_factory):
        flags = *STRINGS, "--interleave-mm-strings", "--trust-request-mm-kwargs"
        with front_end(
            tmp_path_factory, "qwen", *flags, "--mm-processor-cache-gb", "0.001"
        ) as server:
            yield server

    def test_strings_stay_in_order(self, server, data, tmp_path):
        requests = meant("crossvid", data, tmp_path)
        server.run("crossvid", data["crossvid"][0], tmp_path / "run", frames=24)
        for request, seen in zip(requests, server.seen, strict=True):
            assert_in_order(request, seen.prompt, QWEN_PICTURES)

    def test_a_miss_is_sent_again_whole(self, server, tmp_path):
        before = server.count
        summary = server.run("custom", write_questions(tmp_path, 3, 2), tmp_path / "run", frames=16)
        chats = [request for request in server.requests[before:] if "chat" in request.path]
        assert summary.complete and len(chats) > len(server.seen) == 3

    @pytest.mark.parametrize(
        ("spans", "tolerance"),
        [([(0, 8)], 0.06), ([(100, 116)], 0.06), ([(0, 4), (100, 104)], None)],
    )
    def test_dense_and_late_videos_keep_frames_and_times(self, server, tmp_path, spans, tolerance):
        options = {"frames": 64, "input": "video"}
        questions = write_clip(tmp_path, *spans)
        (request,) = meant("custom", {"custom": (questions, options)}, tmp_path)
        server.run("custom", questions, tmp_path / "run", **options)

        (seen,) = server.seen
        assert read_pictures(seen.body) == [frame.data for frame in request.frames]
        assert_in_order(request, seen.prompt, QWEN_PICTURES)
        assert_times(request, seen.prompt, tolerance)


class TestSmolVLM:
    @pytest.fixture(scope="class")
    @staticmethod
    def server(tmp_path_factory):
        whole = '{"do_image_splitting": false}'
        with front_end(tmp_path_factory, "smolvlm", "--mm-processor-kwargs", whole) as server:
            yield server

    @pytest.mark.parametrize("benchmark", BENCHMARKS)
    def test_every_frame_arrives_in_order(self, server, data, tmp_path, benchmark):
        folder, options = data[benchmark][0], {"frames": 8, "max_tokens": 16}
        requests = meant(benchmark, data, tmp_path, **options)
        server.run(benchmark, folder, tmp_path / "run", **options)

        assert not server.errors
        picture = r"<fake_token_around_image><global-img>(?:<image>){64}<fake_token_around_image>"
        for request, seen in zip(requests, server.seen, strict=True):
            assert_in_order(request, seen.prompt, picture)

    def test_vllm_gives_it_no_video_and_that_is_said_before_any_question(
        self, server, data, tmp_path
    ):
        before = server.count
        with pytest.raises(crosslens.RunStopped, match="takes no video"):
            server.run("egocross", data["egocross"][0], tmp_path / "run", input="video")
        assert not [request for request in server.requests[before:] if "chat" in request.path]
