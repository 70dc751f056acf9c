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


def recorded_scene(folder, events):
    """Door records for 60 s. Yard starts at 5 s, and has nothing from 20 to 35 s of that clock."""
    for name, seconds in (("door", (0, 15, 30, 45)), ("yard", (5, 35, 50))):
        (folder / name).mkdir()
        for second in seconds:
            write_video(folder / name / f"2026-03-14_10-00-{second:02}.mp4", 75, fps=5)
    (folder / "events.csv").write_text("camera,who,action,start,end\n" + "\n".join(events))
    cameras = "[[cameras]]\nvideo = 'door'\n[[cameras]]\nvideo = 'yard'\noffset = 5"
    (folder / "scene.toml").write_text(f"events = 'events.csv'\n{cameras}")
    return folder / "scene.toml"


def test_questions_keep_clear_of_a_gap_in_the_recordings(tmp_path):
    events = ["door,a man,waves,7,11", "door,a boy,runs,25,29", "door,a girl,sits,54,58"]
    events += ["yard,a guard,nods,8,12", "yard,a cook,falls,14.9,30.1", "yard,a vet,digs,38,42"]
    scene, out = recorded_scene(tmp_path, events), tmp_path / "made"
    assert [camera.gaps for camera in scene_of(scene).cameras] == [[], [(20, 35)]]
    crosslens.generate("tracks", data=scene, out=out, per_family=6)
    rows = rows_of(out)
    assert any("runs" in row["question"] and len(row["videos"]) == 2 for row in rows)
    assert not any("falls" in f"{row['question']} {row.get('options')}" for row in rows)
    yard = [video for row in rows for video in row["videos"] if video["name"] == "yard"]
    assert not any(15 <= video[edge] < 30 for video in yard for edge in ("start", "end"))
    assert not crosslens.verify(out).unsound


def test_an_event_in_a_gap_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"row 2.*yard recorded nothing from 15 to 30 s"):
        scene_of(recorded_scene(tmp_path, ["yard,a boy,runs,20,25"]))


@pytest.mark.parametrize(
    "event",
    [
        "yard,a boy,runs,10:00:08,10:00:12",
        "door,a boy,runs,0:08,0:12",
        ",a boy,runs,10:00:08,10:00:12",
    ],
)
def test_an_event_may_be_at_a_time_of_day(tmp_path, event):
    (found,) = scene_of(recorded_scene(tmp_path, [event])).events
    assert (found.start, found.end) == (8, 12)


def test_a_time_of_day_needs_a_camera_where_their_clocks_differ(tmp_path):
    scene = recorded_scene(tmp_path, [",a boy,runs,10:00:08,10:00:12"])
    scene.write_text(scene.read_text().replace("offset = 5", "offset = 9"))
    with pytest.raises(InputError, match="Name the camera by whose clock"):
        scene_of(scene)
    (tmp_path / "events.csv").write_text("camera,action,start,end\nyard,runs,10:00:08,10:00:12")
    assert scene_of(scene).events[0].start == 12


def test_only_one_person_gets_an_article(tmp_path):
    subjects = {
        "Two people": "two people",
        "3 men in hats": "3 men in hats",
        "workers": "workers",
        "children with a ball": "children with a ball",
        "another guard": "another guard",
        "man in jeans": "a man in jeans",
        "woman carrying boxes": "a woman carrying boxes",
        "old bus": "an old bus",
        "waitress": "a waitress",
        "Waitress": "a waitress",
        "Courier": "a courier",
        "Old Man In Red": "an old man in red",
        "Tall stranger": "a tall stranger",
        "Plumber": "a plumber",
        "plumber": "a plumber",
        "Guard's dog": "a guard's dog",
        "UPS driver": "UPS driver",
        **{name: name for name in ("Mia", "James in red", "Mr. Cook", "Mia's dog", "Al and Bo")},
    }
    rows = "".join(f"{who},waves,1,2\n" for who in subjects)
    (tmp_path / "events.csv").write_text(f"who,action,start,end\n{rows}")
    (tmp_path / "scene.toml").write_text("events = 'events.csv'\n[[cameras]]\nvideo = 'a.mp4'")
    events = scene_of(tmp_path / "scene.toml").events
    assert [event.subject for event in events] == list(subjects.values())
