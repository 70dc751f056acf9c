"""Thumbnails are the frames that the model was sent, or there are none and the page says why."""

import io
import shutil
import time

import pytest
from PIL import Image

import crosslens
from crosslens.media.store import FrameStore
from tests.support.image_lists import mmsi_row, write_mmsi
from tests.support.jobs import id_in, looking, write_questions
from tests.support.reports import asked, piece
from tests.support.server import error
from tests.support.videos import read_frame, read_grid, write_video


def thumbnails(site):
    """For each question, those of the first run."""
    return [prompts[0]["thumbnails"] for prompts in piece(site, "prompts-0")]


def read(site, names, reader=read_frame):
    return [name and reader((site / "frames" / f"{name}.jpg").read_bytes()) for name in names]


@pytest.fixture
def data(tmp_path):
    return write_questions(tmp_path / "data", 8, 4, task="all")


def test_thumbnails_are_what_was_sent_until_a_video_changes(data, tmp_path, monkeypatch):
    sent, site = {}, tmp_path / "site"

    def script(request):
        sent[id_in(request)] = list(map(read_frame, request.images))
        return looking(request)

    run = asked(data, tmp_path / "run", script, frames=6)
    monkeypatch.setenv("CROSSLENS_CACHE", str(tmp_path / "empty"))
    assert crosslens.report(run, out=site).with_frames == 8
    assert [read(site, each["names"]) for each in thumbnails(site)] == [
        sent[f"q{n}"] for n in range(8)
    ]
    assert len(list((site / "frames").iterdir())) == 4 * 3 * 2

    write_video(data.parent / "cam0.mp4", 20, camera=7)
    (data.parent / "cam2.mp4").unlink()
    crosslens.report(run, out=site)
    changed, _, gone, *_ = thumbnails(site)
    assert read(site, changed["names"]) == [None] * 3 + sent["q0"][3:]
    assert "has changed" in changed["reason"] and "could not be read" in gone["reason"]
    assert len(list((site / "frames").iterdir())) == 2 * 3 * 2

    shutil.rmtree(data.parent)
    assert crosslens.report(run, out=site).with_frames == 0
    assert len(piece(site, "prompts-0")[0][0]["prompt"]["parts"]) > 6


def test_the_budget_goes_to_errors_first_and_time_is_bounded(data, tmp_path, monkeypatch):
    def script(request):
        return "ABCD"[read_frame(request.images[0])[0]] if id_in(request) != "q6" else "A"

    run, site = asked(data, tmp_path / "run", script, frames=6), tmp_path / "site"
    crosslens.report(run, out=site)
    budget = sum(path.stat().st_size for path in site.glob("frames/*[!t].jpg")) * 0.6
    written = crosslens.report(run, out=site, frames_mb=budget / 1e6)
    assert 0 < sum(path.stat().st_size for path in (site / "frames").iterdir()) <= budget
    found = thumbnails(site)
    assert all(found[6]["names"]) and found[6]["names"]
    assert not found[0]["names"] and written.without_frames == (found[0]["reason"],)
    assert "--frames-mb" in found[0]["reason"]

    images = FrameStore.images
    monkeypatch.setattr(FrameStore, "images", lambda *given: time.sleep(0.3) or images(*given))
    monkeypatch.setenv("CROSSLENS_CACHE", str(tmp_path / "empty"))
    late = crosslens.report(run, out=site, frames_seconds=0.01)
    assert late.with_frames == 0 and "--frames-seconds" in late.without_frames[0]


def test_an_enlarged_frame_is_the_image_as_sent_without_its_metadata(tmp_path):
    def script(request):
        sent.extend(request.images)
        return "B"

    sent, data = [], write_mmsi(tmp_path / "data", [mmsi_row(0, (1,), images=1)], size=(960, 720))
    photograph = data / "ref_images/0_0.jpg"
    Image.open(io.BytesIO(photograph.read_bytes())).save(photograph, comment="at my home")
    crosslens.report(
        asked(data, tmp_path / "run", script, benchmark="mmsi-video"), out=tmp_path / "site"
    )
    (found,) = thumbnails(tmp_path / "site")
    frame, still = ((tmp_path / "site/frames" / name).read_bytes() for name in found["originals"])
    assert frame == sent[0] and b"at my home" in sent[1] and b"at my home" not in still
    assert Image.open(io.BytesIO(still)).size == (960, 720)


def test_grids_of_a_run_whose_data_moved(data, tmp_path):
    def script(request):
        sent.setdefault(id_in(request), [read_grid(image, 2) for image in request.images])
        return error(400) if id_in(request) == "q1" else "A"

    for camera in range(4):  # large enough for the labels to leave the numbers in sight
        write_video(data.parent / f"cam{camera}.mp4", 4, camera=camera, size=(480, 360))
    sent, options = {}, {"frames": 4, "sampler": "stitched"}
    asked(data, tmp_path / "run", script, **options)
    moved = data.parent.rename(tmp_path / "moved") / data.name
    crosslens.report(asked(moved, tmp_path / "run", script, **options), out=tmp_path / "site")
    first = thumbnails(tmp_path / "site")[0]
    assert read(tmp_path / "site", first["names"], lambda jpeg: read_grid(jpeg, 2)) == sent["q0"]


def test_image_lists_and_reference_images(tmp_path):
    data = write_mmsi(tmp_path / "data", [mmsi_row(0, (2, 1), images=1)])
    run = asked(data, tmp_path / "run", lambda _: "B", benchmark="mmsi-video")
    crosslens.report(run, out=tmp_path / "site")
    (found,) = thumbnails(tmp_path / "site")
    assert read(tmp_path / "site", found["names"]) == [(0, 0), (0, 1), (1, 0), (9, 0)]
