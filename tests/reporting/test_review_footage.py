"""Playing footage, checking evidence, and working on raw cameras in Chromium."""

# ruff: noqa: F401, F811

import math
import shutil
import tomllib
from pathlib import Path

import av
import pytest

import crosslens
from crosslens.construction.authoring.recordings import find_cameras
from crosslens.construction.graph import read_graph
from crosslens.core import InputError
from crosslens.core.files import read_rows as read_table
from crosslens.reporting.review.scene_files import find_manifest
from tests.support.browser import PHONE, browser, scrolls_sideways, visit
from tests.support.jobs import read_rows
from tests.support.review import (
    PICTURES,
    call,
    click,
    frames_in_view,
    go_to,
    look,
    press,
    read_pictures,
    serve,
    settle,
)
from tests.support.videos import numbered, write_images, write_video

VTEST = Path("/usr/share/doc/opencv-doc/examples/data/vtest.avi")
CROPS = {"left": (0, 100, 0), "middle": (224, 60, 23), "right": (448, 100, 51)}
"""Each camera's left and top in vtest.avi, and the frame at which it starts."""
SEEN = [  # model-labelled, on the clock of vtest.avi
    ("right", 7, 11, "a couple", "walks up the road"),
    ("left", 17, 21, "a person in a white hood", "walks off along the path"),
    ("right", 28, 33, "a couple", "walks back down the road"),
    ("middle", 39.5, 44, "a man", "stands still beside the cones"),
    ("middle", 47, 49, "a woman in red", "passes behind the sign"),
    ("left", 51, 54, "a woman in red", "walks along the tape"),
    ("right", 56, 60, "a man in a black coat", "waits beside the tripod"),
    ("right", 65, 67, "a man in blue", "comes in"),
    ("left", 69, 73, "a fair-haired woman", "crosses the lawn"),
]


def type_into(page, label, text):
    page.get_by_label(label, exact=True).fill(str(text))
    press(page, "Enter")


def mark(page, camera, start, end, who, action):
    go_to(page, start)
    press(page, str(camera), "i")
    go_to(page, end)
    press(page, "o")
    page.keyboard.insert_text(who)
    page.keyboard.press("Tab")
    page.keyboard.insert_text(action)
    press(page, "Enter")


def write_question(page, text, right, wrong):
    press(page, "n")
    page.keyboard.type(text)
    page.get_by_label("Option A").fill(wrong)
    page.get_by_label("Option C").fill(right)
    press(page, "Alt+Enter", "Control+Enter")
    assert page.inner_text("#message").startswith("Give a rationale")
    page.fill("#new-rationale", "It is plain to see.")
    press(page, "Control+Enter")


def offsets_in(manifest):
    return [camera["offset"] for camera in tomllib.loads(manifest.read_text())["cameras"]]


def test_any_footage_plays_in_step_for_hours(serve, look, tmp_path):
    def later(number, camera, size):
        return numbered(number + 40, camera, size)

    write_video(tmp_path / "a.avi", 60, codec="mpeg4")
    write_video(tmp_path / "b.mkv", 150, camera=1, fps=25, codec="libx265")
    write_images(tmp_path / "c", 30, camera=2)
    write_video(tmp_path / "d/2024-01-31_09-00-00.mp4", 40, camera=3)
    write_video(tmp_path / "d/2024-01-31_14-00-00.mp4", 40, camera=3, draw=later)
    page = look(serve(tmp_path))
    type_into(page, "Frame rate of c", 5)
    type_into(page, "Offset of b, in seconds", 1)
    go_to(page, 0.5)
    assert frames_in_view(page) == [(0, 5), None, (2, 2), (3, 5)]
    go_to(page, "5:00:01.5")
    assert frames_in_view(page) == [None, None, None, (3, 55)]
    go_to(page, 4.5)
    assert frames_in_view(page) == [(0, 45), (1, 87), (2, 22), None]
    assert "Nothing was recorded until 5:00:00" in page.inner_text(".tile.blank")

    go_to(page, 6.9)
    press(page, "Space")
    page.wait_for_selector(".tile:last-child:not(.blank)")  # five hours of nothing are skipped
    press(page, "Space")

    go_to(page, 1)
    seen = page.evaluate(f"""async () => {{
      const seen = new Map();
      document.getElementById("play").click();
      while (player.time < 3.5) {{
        await new Promise(requestAnimationFrame);
        if ($("stage").ariaBusy === "false") seen.set(player.time, ({PICTURES})());
      }}
      document.getElementById("play").click();
      return [...seen];
    }}""")
    assert len(seen) > 5
    for time, sources in seen:
        (_, a), (_, b), (_, c), (_, d) = read_pictures(sources)
        assert (a, c, d) == tuple(math.floor((time + 0.001) * fps) for fps in (10, 5, 10))
        assert 0 <= (time + 0.001 - 1) * 25 - b < 2  # playing shows every second frame of it


def test_evidence_is_told_in_full_and_a_prediction_plays_past_its_end(serve, look, tmp_path):
    families = "prediction.actor=4,spatial.distance=4,temporal=8"
    crosslens.generate("simulated", out=tmp_path, scenes=1, families=families)
    rows, scene = read_rows(tmp_path / "questions.jsonl"), next(iter(read_graph(tmp_path).values()))
    events, entities = ({each.id: each for each in own} for own in (scene.events, scene.entities))
    page = look(url := serve(tmp_path))

    def open_first(is_wanted):
        row = next(filter(is_wanted, rows))
        click(page, f"#list a:has(b:text-is('{row['id']}'))")
        return row

    row = open_first(lambda row: row["task"] == "prediction")
    deciding = max((events[id] for id in row["provenance"]["events"]), key=lambda e: e.start)
    label = entities[deciding.actor].label
    clue = page.locator(".clue", has_text=f"{label} {deciding.action}").last
    assert "after the question's footage" in clue.inner_text()
    clue.click()
    page.wait_for_selector("#play:text-is('Play')")
    assert page.evaluate("player.time") == pytest.approx(deciding.end, abs=0.11)
    go_to(page, (deciding.start + deciding.end) / 2)
    assert "not shown" in page.inner_text(".tile.chosen figcaption")
    assert label in page.locator(".tile.chosen .box").all_inner_texts()

    row = open_first(lambda row: row["task"] == "temporal")
    at = row["provenance"]["distractors"].index("temporal")
    told = page.locator("#options li").nth(at).inner_text()
    named = [e for e in scene.events if f"{entities[e.actor].label} {e.action}" in told.lower()]
    assert any(f"wrong time · 0:{event.start + 1e-6:04.1f}" in told for event in named)

    row = open_first(lambda row: row["task"] == "spatial")
    start = row["provenance"]["claim"]["start"]
    places = (entities[id].pose_at(start)[:2] for id in row["provenance"]["entities"])
    assert f"is {math.dist(*places):.1f} m from the" in page.inner_text("#notes")

    write_question(page, "Which?", "this", "that")
    written = read_rows(tmp_path / "questions.jsonl")[-1]
    assert (written["options"], written["answer"]) == (["that", "this"], "B")
    assert (written["group"], page.inner_text(".id")) == (row["group"], written["id"])
    result = crosslens.verify(tmp_path)
    assert (result.written, result.unsound, result.unverified) == (1, {}, [])
    press(page, "u")
    assert read_rows(tmp_path / "questions.jsonl") == rows
    assert len(call(url, "state")[1]["items"]) == len(rows)


def test_marks_spare_other_files_and_survive_edits_and_other_people(serve, look, tmp_path):
    for camera, name in enumerate(("door", "yard")):
        write_video(tmp_path / f"{name}.mp4", 60, camera=camera)
    own = {tmp_path / "scene.toml": "mine = 1", tmp_path / "events.csv": "my,own\n"}
    for path, text in own.items():
        path.write_text(text)
    manifest, table = tmp_path / "scene-2.toml", tmp_path / "events-2.csv"
    ada, bo = look(url := serve(tmp_path)), look(url, viewport=PHONE)
    assert not scrolls_sideways(bo)

    def events():
        return [(r["camera"], r["action"], r["start"], r.get("note")) for r in read_table(table)]

    manifest.write_text(manifest.read_text().replace('"yard"', '"yard"  # by the gate'))
    assert find_manifest(shutil.copy(manifest, tmp_path / "copy.toml").parent) == manifest
    mark(ada, 2, 1, 2, "the guard", "waves")
    mark(bo, 1, 3, 4, "a courier", "rings")
    header, first, second = table.read_text("utf-8-sig").splitlines()
    table.write_text(f"{header},note\n{first},twice?\n{second},\n".replace(",", ";"))
    press(ada, "2", "Shift+ArrowRight", "Shift+ArrowRight")
    type_into(ada, "Name of yard", "Back yard")
    assert events() == [("Back yard", "waves", "1.0", "twice?"), ("door", "rings", "3.0", None)]
    assert "0:01.2–0:02.2" in ada.inner_text("#list")
    assert "# by the gate" in manifest.read_text()

    stale = {"name": "Back yard", "offset": 0}
    assert "just changed" in call(url, "changes", {"before": stale, "after": stale})[1]
    press(ada, "u", "u")
    assert offsets_in(manifest) == [0, 0.1]
    press(ada, "u", "u", "u")
    assert events() == [("door", "rings", "3.0", None)]
    assert own == {path: path.read_text() for path in own}

    manifest.write_text(manifest.read_text().replace("events-2.csv", "events.csv"))
    mark(ada, 1, 1, 2, "the guard", "waves")
    assert "leaves it alone" in ada.inner_text("#message")
    assert own == {path: path.read_text() for path in own}


@pytest.mark.parametrize(
    ("files", "cameras"),
    [
        ("cam_1.mp4 cam_10.mp4 cam_2.mp4 notes.txt", {"cam_1": 1, "cam_2": 1, "cam_10": 1}),
        ("door_01.mp4 door_02.mp4 yard_01.mp4 yard_02.mp4", {"door": 2, "yard": 2}),
        ("a.mp4 a.avi ._a.mp4", {"a.avi": 1, "a.mp4": 1}),
        ("in/a/1.mp4 in/b/img/1.jpg in/b/img/2.jpg", {"in a": 1, "in b img": 1}),
        ("door/2024-01-30/1.mp4 door/2024-01-31/1.mp4", {"door": 1}),
        ("a.mp4 made/generation.json made/videos/1.mp4", {"a": 1}),
    ],
)
def test_cameras_are_found_as_people_keep_them(files, cameras, tmp_path):
    for name in files.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert [(n, len(paths)) for n, paths in find_cameras(tmp_path).items()] == [*cameras.items()]


def test_times_in_names_give_the_first_offsets(serve, tmp_path):
    for name in ("a/20240131_090130", "a/20240131_090230", "b/20240131_090000"):
        write_video(tmp_path / f"{name}.mp4", 2)
    serve(tmp_path)
    assert offsets_in(tmp_path / "scene.toml") == [90, 0]


def test_nothing_is_marked_or_keyed_where_nothing_was_recorded(serve, look, tmp_path):
    for second in ("00", "10"):
        write_video(tmp_path / f"a camera with a long name/20240131_0900{second}.mp4", 20)
    page = look(serve(tmp_path))
    mark(page, 1, 4, 6, "a boy", "runs")
    assert "has no footage then" in page.inner_text("#message")
    press(page, "Escape")
    mark(page, 1, 10, 11, "a boy", "runs")
    assert page.eval_on_selector("#list .head > b", "b => b.scrollWidth <= b.clientWidth")
    press(page, "n")
    page.fill("#new-question", "When?")
    page.select_option("#new-kind", "moment")
    page.fill("#new-answer", "5")
    page.fill("#new-rationale", "He runs.")
    press(page, "Control+Enter")
    assert "has footage at the answer's time" in page.inner_text("#message")


def test_work_can_go_to_another_folder(serve, tmp_path):
    with pytest.raises(InputError, match="and no footage"):
        serve(tmp_path)
    videos = [write_video(tmp_path / f"raw/{a}_{n}.mp4", 10) for a in "ab" for n in (1, 2)]
    (tmp_path / "questions.csv").touch()
    with pytest.raises(InputError, match="would hide"):
        serve(tmp_path)
    serve(tmp_path / "raw", out=tmp_path / "work")
    cameras = call(url := serve(tmp_path / "work"), "footage")[1]["cameras"]
    assert [(camera["name"], camera["duration"]) for camera in cameras] == [("a", 2), ("b", 2)]
    asked = {"question": "When?", "kind": "moment", "answer": "0:01.5", "rationale": "So."}
    move = {"verb": "write", "cameras": ["b"], "start": 0.5, "end": 9, **asked}
    assert call(url, "decisions", move)[0] == 200
    assert crosslens.check("custom", data=tmp_path / "work").images.most == 15
    assert sorted((tmp_path / "raw").iterdir()) == videos
    with pytest.raises(InputError, match="other footage"):
        serve(write_video(tmp_path / "else/a.mp4").parent, out=tmp_path / "work")


@pytest.mark.skipif(not VTEST.exists(), reason="Debian's opencv-doc is not installed")
def test_from_unannotated_pieces_to_a_verified_benchmark(serve, look, tmp_path):
    with av.open(str(VTEST)) as video:
        whole = [f.to_ndarray(width=192, height=144, format="rgb24") for f in video.decode(video=0)]
    for name, (left, top, first) in CROPS.items():
        own = [f[top // 4 : top // 4 + 100, left // 4 : left // 4 + 80] for f in whole[first:]]
        for piece, frames in enumerate((own[:600], own[600:])):
            path, drawn = tmp_path / f"{name}/{piece:03}.avi", lambda n, *_, f=frames: f[n]
            write_video(path, len(frames), size=(80, 100), codec="mpeg4", draw=drawn)

    page = look(serve(tmp_path))
    go_to(page, 58)
    press(page, "2", "h", "l", "l", ".", ".", ".", "h", "3", "h", *"lllll.", "h")
    assert offsets_in(tmp_path / "scene.toml") == [first / 10 for _, _, first in CROPS.values()]
    for camera, *event in SEEN:
        mark(page, list(CROPS).index(camera) + 1, *event)
    write_question(page, "Who crosses the lawn?", "A fair-haired woman", "A man in blue")
    assert crosslens.verify(tmp_path).written == 1
    assert crosslens.check("custom", data=tmp_path).ok

    out = tmp_path / "benchmark"
    made = crosslens.generate("tracks", data=tmp_path / "scene.toml", out=out)
    (scene,) = read_graph(out).values()
    assert [(e.cameras[0], e.start, e.end, e.subject, e.action) for e in scene.events] == SEEN
    result = crosslens.verify(out)
    assert sum(result.sound.values()) == made.total > 0
    page = look(serve(out))
    assert page.locator(".tile").count() == page.locator(".lane:has(.tick)").count() > 0
    assert "on none" not in page.inner_text("#clues")
