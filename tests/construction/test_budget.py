"""Questions can be answered from the frames that a plain run sends."""

import re
import shutil
from random import Random

import pytest
from PIL import Image

import crosslens
from crosslens.construction import generate, verify
from crosslens.construction.encoder import write_video
from crosslens.construction.evidence import UnsoundError
from crosslens.construction.graph import read_graph
from crosslens.construction.verification import check_row
from crosslens.core import InputError
from tests.construction.samples import only_scene, rows_of


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    out = tmp_path_factory.mktemp("filmed")
    families = "temporal=8,event_ordering=4,summarization=2"
    generate("simulated", out=out, scenes=1, cameras=2, families=families, frames=60)
    return out


def prompts_of(folder, out, **options):
    """Each question's text as the model gets it, with its number of images."""
    sent = []

    def model(request):
        sent.append((request.text, len(request.images)))
        return "A"

    crosslens.run("custom", data=folder, model=model, out=out, **options)
    return {row["id"]: next(s for s in sent if is_asking(s[0], row)) for row in rows_of(folder)}


def is_asking(text, row):
    first, last = row["videos"][0]["start"], row["videos"][0]["end"]
    times = [float(time) for time in re.findall(r"\[([\d.]+) s\]", text)] or [first, last]
    is_span = times[0] == first and abs(times[-1] - last) <= 0.25
    return is_span and all(part in text for part in (row["question"], *row.get("options", ())))


def test_a_plain_run_sends_two_frames_of_every_event_that_a_question_names(filmed, tmp_path):
    scene, prompts = only_scene(filmed), prompts_of(filmed, tmp_path)
    labels, checked = {entity.id: entity.label for entity in scene.entities}, 0
    assert 32 < max(images for _, images in prompts.values()) <= 60
    for row in rows_of(filmed):
        text, _ = prompts[row["id"]]
        views = dict(re.findall(r"\n(Camera \d):\n([^\n]*)", text))
        told = " ".join((row["question"], row["answer"], *row.get("options", ()))).lower()
        start, end = row["videos"][0]["start"], row["videos"][0]["end"]
        for event in scene.events:
            is_named = f"{labels[event.actor]} {event.action}" in told and " time" not in told
            if is_named and start < event.end and event.start < end:
                times = map(float, re.findall(r"\[([\d.]+) s\]", views[event.cameras[0]]))
                assert sum(event.start <= time <= event.end for time in times) >= 2
                checked += 1
    assert checked > 30


@pytest.mark.parametrize("smaller", [{"frames": 4}, {"max_side": 48}])
def test_check_and_run_say_how_many_lose_their_evidence(smaller, filmed, tmp_path, caplog):
    def warnings(**options):
        found = crosslens.check("custom", data=filmed, tasks="temporal", **options).warnings
        return [warning for warning in found if "lose their evidence" in warning]

    assert warnings() == warnings(frames=97) == warnings(blind=True) == []
    (warning,) = warnings(**smaller)
    assert warning.startswith("8 of 8 questions")
    with caplog.at_level("INFO", "crosslens"):
        crosslens.run(
            "custom", data=filmed, tasks="temporal", model=lambda _: "A", out=tmp_path, **smaller
        )
    assert warning in caplog.text


def test_a_blind_run_keeps_the_cameras_names(filmed, tmp_path):
    for text, images in prompts_of(filmed, tmp_path, blind=True).values():
        assert images == 0 and "Camera 1" in text and "Camera 2" in text


def test_verify_goes_by_the_stored_protocol_and_the_real_videos(filmed, tmp_path):
    shutil.copytree(filmed, tmp_path, dirs_exist_ok=True)
    assert (verify(tmp_path).unsound, verify(tmp_path).missing_videos) == ({}, 0)
    protocol = (tmp_path / "benchmark.toml").read_text()
    (tmp_path / "benchmark.toml").write_text(protocol.replace("frames = 60", "frames = 4"))
    assert sum("needs 2" in why for why in verify(tmp_path).unsound.values()) == 14
    (tmp_path / "benchmark.toml").write_text(protocol)
    for video in tmp_path.rglob("*.mp4"):
        write_video(video, [Image.new("RGB", (48, 32))] * 144, 4)
    assert sum("px tall" in why for why in verify(tmp_path).unsound.values()) == 14


def test_evidence_that_is_left_out_or_overstated_is_caught(simulated):
    graph, caught = read_graph(simulated), 0
    for row in rows_of(simulated)[::6]:
        moments = row["provenance"]["evidence"]
        for forged in [], [moment | {"height": 0.99} for moment in moments]:
            if forged != moments:
                with pytest.raises(UnsoundError, match="its evidence"):
                    check_row(row | {"provenance": row["provenance"] | {"evidence": forged}}, graph)
                caught += 1
    assert caught > 100


def test_a_smaller_picture_leaves_out_the_actors_that_would_be_specks(tmp_path):
    options = {"scenes": 2, "render": False, "families": "localisation.camera=40"}
    heights = {}
    for side in 448, 180:
        generate("simulated", out=tmp_path / str(side), max_side=side, **options)
        rows = rows_of(tmp_path / str(side))
        heights[side] = min(m["height"] for row in rows for m in row["provenance"]["evidence"])
    assert heights[448] * 115 < 24 <= heights[180] * 115 + 0.01


@pytest.mark.parametrize("seed", range(3))
def test_events_marked_on_three_short_cameras_are_enough(seed, tmp_path):
    rng, people = Random(seed), ["the man in black", "the woman in red", "a cyclist", ""]
    actions = ["crosses the road", "stops at the sign", "turns round", "steps onto the grass"]
    lines = ["camera,who,action,start,end"]
    for number in range(20):
        start = round(3.6 * number + rng.random(), 1)
        cells = *map(rng.choice, ("ABC", people, actions)), start, start + rng.choice((1.5, 2, 3))
        lines.append(",".join(map(str, cells)))
    (tmp_path / "events.csv").write_text("\n".join(lines))
    tables = (
        f"[[cameras]]\nname = '{name}'\nvideo = '{name}.mp4'\noffset = {offset}\n"
        for name, offset in zip("ABC", (0, -1.3, 0.7), strict=True)
    )
    settings = "events = 'events.csv'\nfps = 10\nduration = 79.5\n"
    (tmp_path / "scene.toml").write_text(settings + "".join(tables))
    families = "temporal,event_ordering,best_camera,summarization"
    generate("tracks", data=tmp_path / "scene.toml", out=tmp_path, families=families, per_family=10)
    result = verify(tmp_path)
    assert result.unsound == {}
    assert result.sound["temporal"] == result.sound["event_ordering"] == 10
    assert result.sound["best_camera"] > 1 and result.sound["summarization"] > 1


def test_a_camera_of_several_files_goes_into_the_rows_and_incomplete_tracks_give_no_counts(
    tmp_path, monkeypatch
):
    from crosslens.construction.sources import simulated

    def scenes(order, original=simulated.scenes):
        for scene in original(order):
            scene.countable, scene.cameras[0].files = False, ["a/1.mp4", "a/2.mp4"]
            yield scene

    monkeypatch.setattr(simulated, "scenes", scenes)
    options = {"scenes": 1, "render": False, "families": "event_ordering=2,counting,view_counting"}
    result = generate("simulated", out=tmp_path, **options)
    assert result.skipped == dict.fromkeys(
        ("counting", "view_counting"), "the tracks are not known to be complete"
    )
    assert rows_of(tmp_path)[0]["videos"][0]["path"] == ["a/1.mp4", "a/2.mp4"]
    assert verify(tmp_path).unsound == {}
    with pytest.raises(InputError, match="Camera 1 is recorded in several files"):
        generate("simulated", out=tmp_path, crossview=True, **options)
