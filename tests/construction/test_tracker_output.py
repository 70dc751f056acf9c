"""Tracks as trackers really write them are read right, or refused with the cause."""

from datetime import time, timedelta
from itertools import chain

import pytest
from openpyxl import Workbook

from crosslens.construction import generate, verify
from crosslens.core import InputError
from tests.construction.crossings import (
    list_passages,
    read_scene,
    true_boxes,
    true_passages,
    write_scene,
)
from tests.construction.samples import rows_of

MOT = "format = 'mot'\nglobal_ids = true\n"
COMPLETE = MOT + "all_objects = true\n"


def clean(boxes):
    return [(*box, 1, -1, -1, -1) for box in boxes]


def corners(boxes):
    return [(f, p, x, y, x + w, y + h) for f, p, x, y, w, h in boxes]


def centres(boxes):
    return [(f, p, x + w / 2, y + h / 2, w, h) for f, p, x, y, w, h in boxes]


def labelled(boxes):
    return [(person, "Person", frame, *box) for frame, person, *box in boxes]


def switched(boxes, people=(2, 4, 6)):
    return [(f, p + 100 * (p in people and x > 200), x, y, w, h, 0.8) for f, p, x, y, w, h in boxes]


def bollard(score=0.11):
    return [(frame, 200, 400, 30, 30, 60, score) for frame in range(150, 260)]


def headed(header, write=list):
    return lambda boxes: [header.split(), *write(boxes)]


@pytest.mark.parametrize(
    ("write", "settings"),
    [
        (clean, MOT),
        (lambda boxes: [(*box, 0.87, 0, -1) for box in boxes], MOT + "classes = 'person'"),
        (lambda boxes: [(*box, 0.87, 0, 0) for box in boxes], MOT + "classes = ['person', 'car']"),
        (lambda boxes: [(*box, 87) for box in boxes] + bollard(11), MOT),
        (lambda boxes: [[f"{cell:.18e}" for cell in box] for box in boxes], MOT),
        (headed("frame id x y w h conf a b c", clean), MOT),
        (headed("frame id bb_left bb_top bb_width bb_height conf x y z", clean), ""),
        (headed("#frame track_id x1 y1 x2 y2", corners), MOT),
        (headed("ID Label Frame X Y W H", labelled), ""),
        (headed("frame id cx cy w h", centres), ""),
        (corners, MOT + "boxes = 'corners'"),
        (lambda boxes: [(*box, 0.9) for box in boxes] + bollard(), MOT),
        (lambda boxes: switched(boxes) + bollard(), MOT),
    ],
)
def test_the_events_are_the_true_ones(write, settings, tmp_path):
    assert list_passages(read_scene(write_scene(tmp_path, write, settings))) == true_passages()


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda boxes: [(f, -1, *box, 0.9) for f, _, *box in boxes], "boxes have no id"),
        (lambda boxes: [(f, "", *box, 0.9) for f, _, *box in boxes], "boxes have no id"),
        (lambda boxes: [(f, 0, *box) for f, _, *box in boxes], "one id is on several boxes"),
        (lambda boxes: [(f, n, *box) for n, (f, _, *box) in enumerate(boxes)], "an id of its own"),
        (headed("frame x y w h score"), "no column named id"),
        (corners, 'boxes = "corners"'),
        (lambda boxes: [(*box, 1, box[1] % 3, 1) for box in boxes], "class . has no name"),
    ],
)
def test_what_is_no_track_is_refused_with_the_cause(write, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_scene(write_scene(tmp_path, write, MOT))


def test_a_class_0_in_one_camera_sets_the_numbering_for_all(tmp_path):
    def write(boxes):
        kind = int(boxes == true_boxes(2))
        return [(*box, 0.9, kind, -1) for box in boxes]

    scene = read_scene(write_scene(tmp_path, write, "format = 'mot'\nclasses = ['person', 'dog']"))
    found = {(entity.sightings[0].camera, entity.category) for entity in scene.entities}
    assert found == {("cam1", "person"), ("cam2", "dog")}


def test_min_confidence_decides_which_boxes_are_asked_about(tmp_path):
    def write(boxes):
        return clean(boxes) + bollard()

    for settings, is_asked in ("", False), ("min_confidence = 0.1", True):
        events = read_scene(write_scene(tmp_path, write, MOT + settings)).events
        assert any(event.clear for event in events if event.actor == "200") == is_asked


def counts_from(manifest):
    families = "counting,view_counting_open.objects,summarization=2"
    generate("tracks", data=manifest, out=manifest.parent, families=families, per_family=12)
    assert verify(manifest.parent).unsound == {}
    return [row for row in rows_of(manifest.parent) if row["kind"] == "count"]


@pytest.mark.parametrize(
    ("write", "settings"),
    [
        (clean, MOT),
        (switched, COMPLETE),
        (lambda boxes: [*clean(boxes), (5, -1, 9, 9, 30, 60, 0.9)], COMPLETE),
    ],
)
def test_nothing_is_counted_unless_tracks_are_said_and_seen_to_be_whole(write, settings, tmp_path):
    assert counts_from(write_scene(tmp_path, write, settings)) == []


@pytest.mark.parametrize("write", [clean, lambda boxes: switched(boxes, [2]) + bollard()])
def test_counts_are_the_true_ones_even_beside_a_broken_track(write, tmp_path):
    rows = counts_from(write_scene(tmp_path, write, COMPLETE))
    rows = [row for row in rows if not row["tags"]["form"].endswith("occurrences")]
    assert rows
    for row in rows:
        people = set()
        for video in row["videos"]:
            first = round(10 * video["start"]) + 1
            last = round(10 * video["end"]) if row["task"] == "counting" else first
            people |= {p for f, p, *_ in true_boxes(int(video["name"][-1])) if first <= f <= last}
        assert row["answer"] == len(people)


def test_a_size_that_the_boxes_never_reach_is_questioned(tmp_path, caplog):
    scene = read_scene(write_scene(tmp_path, clean, MOT, size=(1280, 720)))
    assert "never pass 418x350 in a picture of 1280x720" in caplog.text
    assert not scene.entities
    assert {event.action for event in scene.events} == {"comes into view", "goes out of view"}
    checked = write_scene(tmp_path, clean, MOT + "size_checked = true", size=(1280, 720))
    assert len(read_scene(checked).entities) == 6


def test_a_cvat_task_that_starts_late_is_asked_about_only_from_there(tmp_path):
    def write(boxes):
        tracks = ""
        for person in range(1, 7):
            shapes = (
                f'<box frame="{f - 1}" xtl="{x}" ytl="{y}" xbr="{x + w}" ybr="{y + h}"/>'
                for f, p, x, y, w, h in boxes
                if p == person and f > 250
            )
            tracks += f'<track id="{person}" label="person">{"".join(shapes)}</track>'
        meta = "<size>489</size><start_frame>250</start_frame><stop_frame>738</stop_frame>"
        return f"<annotations><meta><task>{meta}</task></meta>{tracks}</annotations>"

    manifest = write_scene(tmp_path, write, suffix="xml")
    assert list_passages(read_scene(manifest)) == [p for p in true_passages() if p[1] >= 26]
    generate("tracks", data=manifest, out=tmp_path, families="localisation,summarization=4")
    assert verify(tmp_path).unsound == {}
    assert min(v["start"] for v in chain(*(row["videos"] for row in rows_of(tmp_path)))) >= 25


def test_a_workbook_s_time_cells_are_read_as_it_shows_them(tmp_path):
    book = Workbook()
    book.active.append(["Camera", "Action", "Start", "End"])
    book.active.append(["cam1", "waves", time(0, 0, 5), timedelta(seconds=7.5)])
    book.active.append(["cam2", "sits down", time(1, 5), time(1, 7)])  # typed as 1:05 and 1:07
    for cell in ("C3", "D3"):
        book.active[cell].number_format = "h:mm"
    book.save(tmp_path / "events.xlsx")
    events = read_scene(write_scene(tmp_path, clean, MOT + "events = 'events.xlsx'")).events
    assert [(event.start, event.end) for event in events] == [(5, 7.5), (65, 67)]


def test_a_benchmark_inside_the_folder_is_not_taken_for_a_manifest(tmp_path):
    write_scene(tmp_path, clean, MOT)
    for _ in range(2):
        made = generate("tracks", data=tmp_path, out=tmp_path / "out", families="summarization=2")
    assert made.scenes == 1
