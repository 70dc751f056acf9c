"""What reaches each kind of server under `--input video`, read back with a plain decode."""

import base64
import io

import av
import pytest
from PIL import Image as Pillow

from crosslens.core import Image, QuestionError, Request, StopError, VideoContent
from crosslens.core.options import ServerOptions
from crosslens.models import find_provider
from crosslens.models.video import mux_frames
from tests.models.asking import image
from tests.models.test_paid_providers import candidate
from tests.support.server import Server, completion

COLOURS = ["red", "lime", "blue", "white", "black"]


def video(*seconds):
    frames = (image(COLOURS[n % 5], (64, 48)).label("door", at) for n, at in enumerate(seconds))
    return VideoContent(tuple(frames))


def packets(data):
    with av.open(io.BytesIO(data)) as container:
        return [(float(p.pts * p.time_base), bytes(p)) for p in container.demux() if p.size]


def sent_video(request):
    url = request.body["messages"][-1]["content"][0]["video_url"]["url"]
    return packets(base64.b64decode(url.removeprefix("data:video/mp4;base64,")))


def test_any_server_gets_the_very_jpegs_at_their_own_times(connect):
    clip = video(100.0, 100.04, 103.5, 260.0)
    with Server(lambda request: completion("A")) as server:
        connect(server).reply(Request([clip, "Which?"]))
    (request,) = server.requests
    assert sent_video(request) == [(frame.seconds, frame.data) for frame in clip.frames]


def test_frames_that_are_no_jpegs_lose_nothing():
    def encode(picture, form):
        picture.save(buffer := io.BytesIO(), form)
        return Image(buffer.getvalue(), f"image/{form}")

    noise = Pillow.effect_noise((65, 49), 80).convert("RGB")
    frames = [encode(noise, form) for form in ("png", "jpeg", "webp")]
    with av.open(io.BytesIO(mux_frames(frames, [0, 1, 2]).data)) as container:
        decoded = [frame.to_image().tobytes() for frame in container.decode()]
    assert decoded == [frame.open().tobytes() for frame in frames]


@pytest.mark.parametrize(
    ("frames", "seconds", "words"),
    [([image(), image(size=(64, 48))], [0, 1], "size"), ([image()] * 2, [-1, 1], "times")],
)
def test_what_no_video_can_hold_is_refused(frames, seconds, words):
    with pytest.raises(QuestionError, match=f"{words}.*--input video"):
        mux_frames(frames, seconds)


def sampling(kept):
    def script(request):
        if "video_url" not in request.body["messages"][-1]["content"][0]:
            return completion("A")
        times = [at for at, _ in sent_video(request)]
        return completion("A", usage={"prompt_tokens": 9 + 20 * kept(times)})

    return script


@pytest.mark.parametrize(
    "kept",
    [lambda times: min(len(times), 32), lambda times: min(len(times), int(times[-1] * 2) + 1)],
    ids=["at most 32", "two a second"],
)
def test_a_server_that_thins_is_caught_only_where_it_would(connect, kept):
    with Server(sampling(kept)) as server:
        model = connect(server)
        model.reply(Request([video(*range(16)), "Which?"]))
        with pytest.raises(StopError, match=r"keeps only about \d+ of a video's 36"):
            model.reply(Request([video(*(n / 2.5 for n in range(36))), "Which?"]))


def test_sglang_gets_an_even_number_of_evenly_spaced_frames_or_none(connect):
    with Server(sampling(len)) as server:
        server.models = [{"id": "test", "owned_by": "sglang"}]
        model = connect(server)
        model.reply(Request([clip := video(0.5, 2.1, 4.0), "Which?"]))
        with pytest.raises(QuestionError, match=r"wrong times.*--input video"):
            model.reply(Request([video(100, 102, 104), "Which?"]))
    (sent,) = [sent_video(request) for request in server.requests if request.text == "Which?"]
    assert sent == [(2.0 * n, clip.frames[min(n, 2)].data) for n in range(4)]


@pytest.mark.heavy
@pytest.mark.parametrize("seconds", [(0, 2.5, 5, 7.5), (100, 100.25, 100.5)])
def test_gemini_finds_each_frame_where_it_samples(connect, seconds):
    from google.genai import types

    clip = video(*seconds)
    with Server(lambda request: candidate({"text": "B"})) as server:
        connect(server, spec="google/gemini-3-pro").reply(Request([clip, "Which?"]))
    part = types.Part.model_validate(server.requests[0].body["contents"][0]["parts"][0])
    start = float((part.video_metadata.start_offset or "0s").removesuffix("s"))
    shown = dict(packets(part.inline_data.data))
    looks = [start + n / part.video_metadata.fps for n in range(len(seconds))]
    assert part.inline_data.mime_type == "video/mp4" and looks == list(seconds)
    assert [shown[at] for at in looks] == [frame.data for frame in clip.frames]


@pytest.mark.parametrize("spec", ["openai/gpt-5", "azure/mine", "anthropic/claude-x"])
def test_services_without_video_say_so_beforehand(spec):
    assert not find_provider(spec).takes_video


@pytest.mark.parametrize("owner", ["llamacpp", "library"])
def test_servers_without_video_get_no_request(connect, owner):
    with Server() as server, pytest.raises(StopError, match="takes no video"):
        server.models = [{"id": "test", "owned_by": owner}]
        provider = find_provider("openai/test", ServerOptions(base_url=(server.url,)))
        provider.confirm_all()
        connect(server).reply(Request([video(0, 1), "Which?"]))
    assert server.count == 0 and not provider.takes_video


def test_limits_and_the_budget_count_a_videos_frames(connect):
    with Server(lambda request: completion("A")) as server:
        with pytest.raises(QuestionError, match="5 images and the limit is 4"):
            connect(server, max_images=4).reply(Request([video(*range(5)), "Which?"]))
        model = connect(server, price={"openai/test": "1000,0"})
        short, long = (model.reply(Request([video(*range(n)), "?"])).usage.dollars for n in (2, 12))
    assert long - short == pytest.approx(10 * 6 / 1000)  # 64 by 48 px is six squares of 28
