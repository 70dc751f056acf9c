import re
import shutil
from collections import Counter, defaultdict
from random import Random

import pytest

from crosslens.construction import generate, verify
from crosslens.construction.sources import Order, import_scenes
from crosslens.core import InputError
from tests.construction import samples
from tests.construction.samples import EVENTS, MANIFEST, rows_of

CVAT = """<annotations><meta><task><size>100</size>
<original_size><width>1000</width><height>500</height></original_size></task></meta>
<track id="0" label="Car">
<box frame="0" xtl="0" ytl="0" xbr="100" ybr="100"><attribute name="parked">false</attribute></box>
<box frame="20" xtl="200" ytl="0" xbr="300" ybr="100">
<attribute name="parked">true</attribute></box>
<box frame="50" xtl="200" ytl="0" xbr="300" ybr="100">
<attribute name="parked">true</attribute></box>
<box frame="51" xtl="200" ytl="0" xbr="300" ybr="100" outside="1"/>
</track></annotations>"""
FORMATS = {
    "mot": "1,7,100,50,100,100,1,1,1.0\n2,7,110,50,100,100,1,1,1.0\n",
    "aicity": "3 7 1 100 50 100 100 -1 -1\n3 7 2 110 50 100 100 -1 -1\n4 8 1 0 0 9 9 -1 -1\n",
    "vatic": '7 100 50 200 150 0 0 0 0 "PERSON"\n7 110 50 210 150 1 0 1 1 "PERSON" "Walking"\n'
    '7 0 0 9 9 2 1 0 1 "PERSON"\n',
}


def scene_of(manifest):
    (scene,) = import_scenes("tracks", Order(data=manifest, out=manifest.parent))
    return scene


def one_camera(folder, form, text):
    (folder / "tracks.txt").write_text(text)
    (folder / "scene.toml").write_text(
        f'fps = 10\nsize = "1000x500"\n[[cameras]]\nvideo = "a.mp4"\ntracks = "tracks.txt"\n'
        f'format = "{form}"\nid = 3\noffset = "0:02"\n'
    )
    return folder / "scene.toml"


@pytest.fixture
def manifest(tmp_path):
    return samples.tracks(tmp_path)


@pytest.mark.parametrize("form", FORMATS)
def test_each_format_puts_the_same_boxes_at_the_same_times(form, tmp_path):
    (entity,) = scene_of(one_camera(tmp_path, form, FORMATS[form])).entities
    (stay,) = entity.sightings
    assert (stay.times, stay.boxes) == ([2, 2.1], [(0.1, 0.1, 0.2, 0.3), (0.11, 0.1, 0.21, 0.3)])
    assert entity.category == ("vehicle" if form == "aicity" else "person")


def test_cvat_interpolates_until_outside_and_turns_attributes_into_events(tmp_path):
    scene = scene_of(one_camera(tmp_path, "cvat", CVAT))
    (stay,) = scene.entities[0].sightings
    assert stay.at(3)[0] == pytest.approx((0.1, 0, 0.2, 0.2))
    assert [(e.subject, e.action, e.start, e.end) for e in scene.events] == [
        ("a car", "is parked", 4, 7),
        ("a car", "goes out of view at the left", 7, 7),
    ]


def test_xml_entities_are_refused(tmp_path):
    text = '<!DOCTYPE a [<!ENTITY x "y">]><annotations>&x;</annotations>'
    with pytest.raises(InputError, match="not plain"):
        scene_of(one_camera(tmp_path, "cvat", text))


def test_events_are_moved_from_their_camera_s_time_to_the_shared_clock(manifest):
    scene = scene_of(manifest)
    assert [(event.action, event.start, event.cameras) for event in scene.events] == [
        ("rings the bell", 1, ["Door"]),
        ("waves", 5.5, ["Yard"]),
        ("drops a parcel", 8.5, ["Door"]),
        ("sits down", 14.5, ["Yard"]),
    ]
    assert [entity.label for entity in scene.entities] == ["the courier", "the guard"]


def test_an_event_table_from_a_european_excel_reads_the_same(manifest):
    def told():
        return [(e.subject, e.action, e.start, e.end, e.actor) for e in scene_of(manifest).events]

    clean = told()
    (manifest.parent / "events.csv").write_text(
        "Log of Tuesday;;;;;\n\nCamera;Actor;Who;Action;Start;End\n"
        "door;1,0;The courier;Rings the bell.;0:01;2,5\nYARD;2;The Guard;WAVES;3;4 s\n;;;;;\n"
        "Door;1;the courier;drops_a_parcel;8,5;0:10\nYard;2;the guard;sits down;12;13\n",
        encoding="utf-8-sig",
        newline="\r\n",
    )
    assert told() == clean


def test_one_event_noted_in_two_cameras_is_stored_once(manifest):
    (manifest.parent / "events.csv").write_text(EVENTS + "Yard,1,,Drops a parcel,6.2,7.4\n")
    (event,) = (event for event in scene_of(manifest).events if "parcel" in event.action)
    assert event.cameras == ["Door", "Yard"]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("events.csv", "Yard,2,the guard,waves", "Yrad,2,,waves", "row 3.*Did you mean 'Yard'"),
        ("events.csv", "12,13", "13,12", "row 5.*cannot run from 13 to 12"),
        ("events.csv", "Door,1,the courier,rings", "Door,9,,rings", "No track has the id '9'"),
        ("scene.toml", "offset", "ofset", "camera 2.*Did you mean 'offset'"),
        ("scene.toml", "[1000, 500]", "[100, 50]", "not pixels of a 100x50"),
        ("scene.toml", "fps = 10", "", "give its fps"),
        ("scene.toml", "door.mp4", "http://127.0.0.1/door.mp4", "network address"),
        ("scene.toml", "door.txt", r"data\tracks.txt", "single quotes"),
        ("door.txt", "3,1,103", "3,1,nan", "line 3"),
    ],
)
def test_mistakes_are_named_with_their_place(name, old, new, message, manifest):
    path = manifest.parent / name
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        scene_of(manifest)


def mutated(text, rng):
    junk = ("", "-", "1e999", "nan", "9" * 30, '"', ",", ";", "\n", " ", "[", "{", "\0", "-1", "é")
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(junk) + text[at + rng.randrange(4) :]
    return text


def test_damaged_files_import_or_are_refused_but_never_crash(manifest, tmp_path):
    rng, clip = Random(0), tmp_path / "meva/2018-03-11.11-50-00.11-55-00.school.G328"
    clip.parent.mkdir()
    (tmp_path / "one").mkdir()
    kpf = {
        "activities": "- { act: { act2: { vehicle_stops: 1.0 }, id2: 1, actors: [{ id1: 7 }], "
        "timespan: [{ tsr0: [30, 90] }] } }",
        "types": "- { types: { id1: 7, cset3: { vehicle: 1.0 } } }",
        "geom": "- { geom: {id1: 7, id0: 1, ts0: 30, g0: 10 20 300 400 } }",
    }
    outcomes = Counter()

    def attempt(form, data):
        try:
            source = "meva" if form == "meva" else "tracks"
            scenes = import_scenes(source, Order(data=data, out=tmp_path))
            outcomes[form, "read" if any(scene.entities for scene in scenes) else "empty"] += 1
        except InputError:
            outcomes[form, "refused"] += 1

    for _ in range(120):
        for form, text in (FORMATS | {"cvat": CVAT}).items():
            attempt(form, one_camera(tmp_path / "one", form, mutated(text, rng)))
        for form, toml, table in (
            ("manifest", mutated(MANIFEST, rng), EVENTS),
            ("events", MANIFEST, mutated(EVENTS, rng)),
        ):
            manifest.write_text(toml)
            (tmp_path / "events.csv").write_text(table)
            attempt(form, manifest)
        damaged = rng.choice(list(kpf))
        for kind, text in kpf.items():
            path = clip.with_name(f"{clip.name}.{kind}.yml")
            path.write_text(mutated(text, rng) if kind == damaged else text)
        attempt("meva", clip.parent)

    for form in (*FORMATS, "cvat", "manifest", "events", "meva"):
        assert outcomes[form, "read"] and outcomes[form, "refused"], outcomes


def random_log(folder, rng):
    """A manifest and a table of events, with no tracks."""
    cameras = [f"Room {letter}" for letter in "ABCD"[: rng.randint(1, 4)]]
    people = rng.choice([[""], ["the cook", "the guard", "a visitor", ""]])
    actions = [f"{verb.lower()} the {thing}" for verb in samples.VERBS for thing in ("cup", "box")]
    lines = ["camera,who,action,start,end"]
    for _ in range(rng.randint(10, 50)):
        start = rng.randrange(400) / 4
        cells = (
            *map(rng.choice, (cameras, people, actions)),
            start,
            start + rng.choice((0, 1, 3.3, 9)),
        )
        lines.append(",".join(map(str, cells)))
    (folder / "log.csv").write_text("\n".join(lines))
    tables = (
        f"[[cameras]]\nvideo = '{c}.mp4'\noffset = {rng.choice((0, -1.5, 4.27))}\n" for c in cameras
    )
    settings = f"events = 'log.csv'\nmargin = {rng.choice((0, 0.3, 1))}\n"
    settings += f"global_ids = {rng.choice(('true', 'false'))}\n"
    (folder / "log.toml").write_text(settings + "".join(tables))
    return folder / "log.toml"


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(6))
def test_whatever_a_random_log_gives_verifies(seed, tmp_path):
    generate("tracks", data=random_log(tmp_path, Random(seed)), out=tmp_path, per_family=12)
    verified = verify(tmp_path)
    assert verified.sound and verified.unsound == {}


def test_campus_counts_are_the_ids_in_its_raw_files(shared, tmp_path):
    paths = sorted((shared / "sources/campus-auditorium").glob("view-*.txt"))
    tables = "".join(f"[[cameras]]\nvideo = '{p.stem}.mp4'\ntracks = '{p}'\n" for p in paths)
    settings = "format = 'vatic'\nfps = 30\nsize = [1920, 1080]\nglobal_ids = true\n"
    settings += "all_objects = true\n"
    (tmp_path / "campus.toml").write_text(settings + tables)
    families = "counting=8,view_counting_open.objects=20,temporal.after=8,event_ordering=8"
    result = generate("tracks", data=tmp_path / "campus.toml", out=tmp_path, families=families)
    assert result.skipped == {}
    assert verify(tmp_path).unsound == {}
    ids = defaultdict(set)
    for path in paths:
        for track, frame in re.findall(r"(?m)^(\d+) (?:\S+ ){4}(\d+) 0 ", path.read_text()):
            ids[path.stem, int(frame)].add(track)
    counts = [row for row in rows_of(tmp_path) if row["kind"] == "count"]
    assert len({row["task"] for row in counts}) == 2
    for row in counts:
        seen = []
        for video in row["videos"]:
            first = round(30 * video["start"])
            frames = range(
                first, round(30 * video["end"]) if row["task"] == "counting" else first + 1
            )
            seen.append(set().union(*(ids[video["name"], frame] for frame in frames)))
        assert row["answer"] == len(set().union(*seen))
        assert row["task"] != "counting" or row["answer"] > max(map(len, seen))


def test_ai_city_follows_vehicles_but_never_counts_them(shared, tmp_path):
    shutil.copy(shared / "sources/aicity-mtmc/ground_truth_S02.txt", tmp_path / "gt.txt")
    tables = "".join(f"[[cameras]]\nid = {n}\nvideo = 'c00{n}/vdo.avi'\n" for n in range(6, 10))
    settings = "format = 'AI City'\ntracks = 'gt.txt'\nfps = 10\nsize = [1920, 1080]\n"
    (tmp_path / "s02.toml").write_text(settings + tables)
    families = "temporal.after,event_ordering,best_camera,counting.instances"
    result = generate(
        "tracks", data=tmp_path, out=tmp_path / "out", per_family=8, families=families
    )
    assert set(result.counts) == {"temporal", "event_ordering", "best_camera"}
    assert result.skipped["counting"] == "not every object is annotated"
    assert verify(tmp_path / "out").unsound == {}
