"""What a manifest says, held against the footage; and CVAT's files as it really writes them."""

import pytest

import crosslens
from crosslens.core import InputError
from tests.construction.samples import rows_of
from tests.construction.test_tracks import scene_of
from tests.support.server import Server
from tests.support.videos import read_number, write_images, write_video

BOX = 'xtl="10" ytl="10" xbr="30" ybr="50"'


def cvat(*tracks, meta="<size>40</size>"):
    size = "<original_size><width>128</width><height>96</height></original_size>"
    numbered = (f'<track id="{n}" label="person">{own}</track>' for n, own in enumerate(tracks))
    return f"<annotations><meta><task>{meta}{size}</task></meta>{''.join(numbered)}</annotations>"


def boxes(*frames, who=1):
    attribute = f'<attribute name="Person">{who}</attribute>'
    return "".join(f'<box frame="{frame}" {BOX}>{attribute}</box>' for frame in frames)


def manifest(folder, top="", **cameras):
    """A camera for each CVAT text, whose video has 40 frames at 10 a second."""
    for name, text in cameras.items():
        write_video(folder / f"{name}.mp4", 40, fps=10)
        (folder / f"{name}.xml").write_text(text)
        top += f"\n[[cameras]]\nvideo = '{name}.mp4'\ntracks = '{name}.xml'"
    (folder / "scene.toml").write_text(top)
    return folder / "scene.toml"


def test_the_rate_comes_from_the_video(tmp_path):
    (entity,) = scene_of(manifest(tmp_path, door=cvat(boxes(10, 30)))).entities
    assert entity.sightings[0].times == [1, 3]


def test_tracks_of_a_resampled_copy_keep_their_own_rate(tmp_path):
    text = cvat(boxes(2, 6), meta="<size>8</size>")
    (entity,) = scene_of(manifest(tmp_path, "fps = 2", door=text)).entities
    assert entity.sightings[0].times == [1, 3]


@pytest.mark.parametrize(
    ("top", "meta", "message"),
    [
        ("fps = 30", "<size>40</size>", "10 frames a second, not 30"),
        ("", "<size>400</size>", "tracks run for 40 s, but door.mp4 for 4 s"),
        ("", "<source>yard.mp4</source>", "annotated on yard.mp4"),
        ("", "<start_frame>20</start_frame>", "only from frame 20"),
        ("global_ids = true", "", "numbers each export's tracks from 0"),
        ("id_attribute = 'badge'", "", "one value of the attribute 'badge'"),
    ],
)
def test_what_would_give_false_keys_is_refused(tmp_path, top, meta, message):
    with pytest.raises(InputError, match=message):
        scene_of(manifest(tmp_path, top, door=cvat(boxes(0, 9), meta=meta), yard=cvat(boxes(0))))


def test_an_attribute_follows_a_person_across_cameras(tmp_path):
    door, yard = cvat(boxes(0, 9, who=7), boxes(0, 9, who=8)), cvat(boxes(20, 39, who=8))
    scene = scene_of(manifest(tmp_path, "id_attribute = 'person'", door=door, yard=yard))
    seen = {entity.id: [stay.camera for stay in entity.sightings] for entity in scene.entities}
    assert seen == {"7": ["door"], "8": ["door", "yard"]}
    assert not any("has the person" in event.action for event in scene.events)


@pytest.mark.parametrize(
    "shape",
    [
        'polygon points="32,48;64,24;96,72"',
        'ellipse cx="64" cy="48" rx="32" ry="24"',
        'mask left="32" top="24" width="64" height="48"',
        'box xtl="40" ytl="16" xbr="88" ybr="80" rotation="90"',
    ],
)
def test_every_shape_counts_by_the_box_around_it(tmp_path, shape):
    (entity,) = scene_of(manifest(tmp_path, door=cvat(f'<{shape} frame="0"/>'))).entities
    assert entity.sightings[0].boxes == [(0.25, 0.25, 0.75, 0.75)]


def test_frames_that_were_skipped_are_in_doubt(tmp_path):
    meta = "<size>2</size><stop_frame>39</stop_frame><frame_filter>step=20</frame_filter>"
    scene = scene_of(manifest(tmp_path, door=cvat(boxes(20), meta=meta)))
    (stay,) = scene.entities[0].sightings
    assert [stay.at(time) and stay.at(time)[1] for time in (0, 1, 2, 3)] == [
        None, False, True, False,
    ]  # fmt: skip
    assert scene.margin_seconds == 2


def log(folder, header="camera,who,action,start,end", camera="door"):
    write_images(folder / "door", 80)
    rows = [f"{camera},the cook,does {n},{4 * n},{4 * n + 1}" for n in range(1, 10)]
    (folder / "log.csv").write_text("\n".join([header, *rows]))
    (folder / "log.toml").write_text(
        "events = 'log.csv'\n[[cameras]]\nvideo = 'door'\nfps = 2\noffset = 3\n"
        "[[cameras]]\nvideo = 'yard.mp4'\noffset = 100\n"
    )
    return folder / "log.toml"


def test_an_event_table_may_name_its_columns_otherwise(tmp_path):
    usual = scene_of(log(tmp_path)).events
    assert usual[0].start == 7
    assert scene_of(log(tmp_path, "Cam,Person,Event,Start (s),End (s)")).events == usual
    with pytest.raises(InputError, match=r"'Where'.*names a camera"):
        scene_of(log(tmp_path, "Where,who,action,start,end"))


def test_a_camera_left_empty_by_merged_cells_is_not_taken_for_the_shared_clock(tmp_path):
    manifest, table = log(tmp_path), tmp_path / "log.csv"
    table.write_text(table.read_text().replace("door,the cook,does 2", ",the cook,does 2"))
    with pytest.raises(InputError, match=r"row 3, field 'camera'.*Merged cells"):
        scene_of(manifest)
    assert scene_of(log(tmp_path, camera="")).events[0].start == 4


@pytest.mark.parametrize("typed", ["The Café cook", "the cafe\u0301 cook", "the café cook."])
def test_a_person_typed_another_way_is_the_same_person(tmp_path, typed):
    manifest, table = log(tmp_path), tmp_path / "log.csv"
    text = table.read_text().replace("the cook,does 2", f"{typed},does 2")
    table.write_text(text.replace("the cook", "the café cook"), encoding="utf-8")
    assert {event.subject for event in scene_of(manifest).events} == {"the café cook"}


def test_a_folder_of_images_keeps_its_rate_and_the_benchmark_moves_with_it(tmp_path):
    manifest = log(tmp_path / "here")
    manifest.write_text(manifest.read_text().rpartition("[[cameras]]")[0])
    made = crosslens.generate(
        "tracks", data=manifest, out=tmp_path / "here/bench", families="event_ordering=1"
    )
    moved = (tmp_path / "here").rename(tmp_path / "there") / "bench"
    with Server() as server:
        options = {"model": "openai/m", "base_url": server.url, "frames": made.frames}
        crosslens.run("custom", data=moved, out=tmp_path / "run", **options)
    (row,), (request,) = rows_of(moved), server.requests
    shown = [read_number(image) for image in request.images]
    assert shown[0] == int(2 * row["videos"][0]["start"])
    for event in row["provenance"]["claim"]["slots"]["events"]:
        first = 8 * int(event["action"].split()[1])
        assert {first, first + 1} & set(shown)
    assert crosslens.verify(moved).unsound == {}
