"""MEVA against its raw files, and its camera models against scenes whose geometry is known."""

import json
import math
import re
import shutil
from collections import defaultdict

import numpy as np
import pytest
import yaml

from crosslens.construction import verify
from crosslens.construction.graph import read_graph
from crosslens.construction.sources.kpf import ACTIONS
from crosslens.construction.sources.krtd import read_krtd
from crosslens.core import InputError
from tests.construction.samples import key_text, rows_of
from tests.construction.test_sources import imported

SLOT = "2020-01-01.10-00-00.10-05-00.yard"
LENS = -0.3


def activity(name, first, last, track=1):
    span = f"timespan: [{{tsr0: [{first}, {last}]}}]"
    return (
        f"- {{act: {{act2: {{{name}: 1.0}}, id2: {track}, {span}, actors: [{{id1: {track}}}]}}}}\n"
    )


def test_the_real_slot_gives_crossview_s_five_families_from_a_few_cameras_of_one_site(meva):
    result, rows = verify(meva), rows_of(meva)
    assert result.unsound == {}
    assert set(result.sound) == {"temporal", "event_ordering", "spatial", "counting", "best_camera"}
    scenes = read_graph(meva)
    assert [len(scene.events) for scene in scenes.values()] == [218, 5]
    assert [len(scene.entities) for scene in scenes.values()] == [259, 8]
    for row in (row for row in rows if row["task"] in ("temporal", "event_ordering")):
        needed = {moment["camera"] for moment in row["provenance"]["evidence"]}
        assert needed < {video["name"] for video in row["videos"]}
        assert 1 < len(needed) < len(row["videos"]) <= 5


def test_the_list_of_activities_is_meva_s(shared):
    assert list(ACTIONS) == (shared / "sources/meva/activity-names.txt").read_text().split()


def test_the_mark_of_an_empty_clip_is_no_event_and_an_unknown_name_is_refused(tmp_path):
    (tmp_path / f"{SLOT}.G001.activities.yml").write_text(activity("vehicle_stops", 300, 390))
    (other := tmp_path / f"{SLOT}.G002.activities.yml").write_text(activity("empty_37", 0, 9000))
    (scene,) = imported("meva", tmp_path)
    assert (len(scene.cameras), [event.action for event in scene.events]) == (2, ["stops"])
    other.write_text(activity("person_juggles", 0, 90))
    with pytest.raises(InputError, match=r"G002.*line 1: 'person_juggles' is not one of MEVA's"):
        imported("meva", tmp_path)


def test_verify_refuses_a_key_that_tells_of_the_mark_of_an_empty_clip(meva, tmp_path):
    shutil.copytree(meva, tmp_path, dirs_exist_ok=True)
    word = "comes into the scene through a doorway"
    telling = {row["id"] for row in rows_of(tmp_path) if word in json.dumps(row).lower()}
    for file in tmp_path.glob("*.jsonl"):
        file.write_text(file.read_text().replace(word, "empty 37"))
    unsound = verify(tmp_path).unsound
    assert set(unsound) == telling != set()
    assert set(unsound.values()) == {"'empty 37' is not one of MEVA's activities"}


def test_meva_orders_follow_from_the_question_s_words_and_the_raw_files(meva, shared):
    raw = defaultdict(list)
    for path in (shared / "sources/meva").glob("slot*/*.activities.yml"):
        for act in (line["act"] for line in yaml.safe_load(path.read_text()) if "act" in line):
            (name,) = act["act2"]
            action = ACTIONS[name]
            raw[path.name.split(".")[4], action].append(act["timespan"][0]["tsr0"])
    orders = [row for row in rows_of(meva) if row["task"] == "event_ordering"]
    assert orders
    for row in orders:
        starts, videos = {}, {video["name"]: video for video in row["videos"]}
        for number, action, camera in re.findall(
            r"\((\d)\) A \w+ (.+?) in Camera (\w+)\.", row["question"]
        ):
            video = videos[f"Camera {camera}"]
            assert video["offset"] == int(re.search(r"\.11-50-(\d\d)\.", video["path"])[1])
            first, last = 30 * video["start"] - 1, 30 * video["end"] + 1
            ((start, end),) = (
                span for span in raw[camera, action] if span[1] > first and span[0] < last
            )
            frames = np.linspace(first + 1, last - 1, 128 // len(videos)).astype(int)
            assert sum(start <= frame <= end for frame in frames) >= 2
            assert first <= start <= end <= last
            starts[number] = start / 30 + video["offset"]
        assert re.findall(r"\d", key_text(row)) == sorted(starts, key=starts.get) != []


def test_meva_never_executes_its_yaml(tmp_path):
    name = "2018-03-11.11-50-00.11-55-00.school.G328.activities.yml"
    (tmp_path / name).write_text(f"- !!python/object/apply:os.mkdir ['{tmp_path}/made']\n")
    with pytest.raises(InputError, match="line 1 is not a KPF record"):
        imported("meva", tmp_path)
    assert not (tmp_path / "made").exists()


def write_camera(folder, name, position, yaw, people):
    """A camera 6 m over ground that is 3 m below zero, with boxes of (x, y, action, frame)."""
    pitch, centre = math.radians(15), np.array([*position, 3.0])
    forward = np.array([math.cos(yaw), math.sin(yaw), -math.tan(pitch)]) * math.cos(pitch)
    right = np.array([math.sin(yaw), -math.cos(yaw), 0])
    rotation = np.array([right, np.cross(forward, right), forward])
    numbers = 1500, 0, 960, 0, 1500, 540, 0, 0, 1, *rotation.flat, *-rotation @ centre, LENS, 0.1
    (folder / f"{name}.krtd").write_text(" ".join(map(str, numbers)))
    with (folder / "meva-clip-camera-and-time-table.txt").open("a") as table:
        table.write(f"{SLOT}.{name} slot {name}.krtd 3-{name} self 0 0\n")

    def pixel(point):
        local = rotation @ (point - centre)
        flat = local[:2] / local[2]
        return 1500 * flat * (1 + LENS * flat @ flat + 0.1 * (flat @ flat) ** 2) + (960, 540)

    files = defaultdict(str, activities="")
    for track, (x, y, action, first) in enumerate(people):
        (across, feet), (_, head) = pixel([x, y, -3]), pixel([x, y, -1.25])
        files["activities"] += activity(action, first, first + 90, track)
        files["types"] += f"- {{types: {{id1: {track}, cset3: {{person: 1.0}}}}}}\n"
        for frame in range(first, first + 91, 15):
            box = f"{across - 20:.1f} {head:.1f} {across + 20:.1f} {feet:.1f}"
            files["geom"] += f"- {{geom: {{id1: {track}, ts0: {frame}, g0: {box}}}}}\n"
    for kind, text in files.items():
        (folder / f"{SLOT}.{name}.{kind}.yml").write_text(text)


def test_camera_models_give_places_shared_views_and_shared_events(tmp_path):
    both = [(20, 8, "person_sits_down", 300), (25, -6, "person_stands_up", 600)]
    only_one, only_two = (16, -7, "person_sits_down", 900), (30, 9, "person_sits_down", 900)
    write_camera(tmp_path, "G001", (0, 0), 0, [*both, only_one])
    write_camera(tmp_path, "G002", (24, -26), math.pi / 2, [*both, only_two])
    write_camera(tmp_path, "G003", (-5, 0), math.pi, [])
    (scene,) = imported("meva", tmp_path)
    assert [camera.overlaps for camera in scene.cameras] == [["Camera G002"], ["Camera G001"], []]
    for event, (x, y, *_) in zip(scene.events, [*both, only_one, *both, only_two], strict=True):
        assert math.dist(event.place[:2], (x, y)) < 0.5
    names = [event.occurrence for event in scene.events]
    assert names == [names[0], names[1], "", names[0], names[1], ""]
    assert "" != names[0] != names[1] != ""


def test_real_records_are_joined_only_between_cameras_that_share_a_view(meva):
    (scene, _), records = read_graph(meva).values(), defaultdict(list)
    for event in scene.events:
        records[event.occurrence].append(event)
    del records[""]
    assert records
    overlaps = {camera.name: camera.overlaps for camera in scene.cameras}
    for one, other, *_ in records.values():
        assert other.cameras[0] in overlaps[one.cameras[0]]
    assert overlaps["Camera G419"] == ["Camera G420"] and overlaps["Camera G421"] == []
    assert "Camera G436" in overlaps["Camera G336"]


@pytest.mark.parametrize("text", ["", "1 2 x", "1 " * 26, "nan " * 26])
def test_a_broken_camera_model_is_named(text, tmp_path):
    (tmp_path / "a.krtd").write_text(text)
    with pytest.raises(InputError, match=r"a\.krtd is not a KRTD file"):
        read_krtd(tmp_path / "a.krtd")
