import io
import json
import re
from collections import defaultdict

import numpy as np
import pytest
from PIL import Image

from crosslens.construction import generate, verify
from crosslens.construction.authoring.paraphrases import check_meaning
from crosslens.construction.budget import FrameBudget
from crosslens.construction.encoder import write_video
from crosslens.construction.graph import read_graph
from crosslens.construction.index import IndexedScene
from crosslens.construction.rows import family_rows
from crosslens.core import InputError
from tests.construction.samples import only_scene, rows_of
from tests.support.server import Server

PAINT = {"red": (220, 0, 0), "orange": (255, 140, 0), "blue": (0, 0, 220), "green": (0, 180, 0)}
PAINT |= {"black": (0, 0, 0), "white": (255, 255, 255)}
ROAD = (120, 120, 120)
SECONDS, FPS = 40, 2
FLASHES = {"blue": 4, "green": 12, "black": 20, "red": 28}
"""When each car turns white, for four seconds."""


def street(folder, colours, all_objects=True, files=("a.mp4",)):
    """Parked cars in a row, seen by a camera that starts 2 s into the scene."""
    folder.mkdir(exist_ok=True)
    lefts = {number: 10 + 60 * number for number in range(len(colours))}

    def frame(seconds):
        picture = Image.new("RGB", (320, 120), ROAD)
        for number, colour in enumerate(colours):
            picture.paste(PAINT[colour], (lefts[number], 40, lefts[number] + 30, 70))
            if 0 <= seconds - FLASHES.get(colour, -9) < 4:
                picture.paste(PAINT["white"], (lefts[number], 40, lefts[number] + 30, 50))
        return picture

    for name, own in zip(files, np.split(np.arange(SECONDS * FPS), len(files)), strict=True):
        write_video(folder / name, (frame(2 + n / FPS) for n in own), FPS)
    lines = (
        f'{number} {left} 40 {left + 30} 70 {n} 0 0 0 "car"\n'
        for number, left in lefts.items()
        for n in range(SECONDS * FPS)
    )
    (folder / "a.txt").write_text("".join(lines))
    (folder / "scene.toml").write_text(
        f"fps = {FPS}\nsize = [320, 120]\nglobal_ids = true\n"
        f"all_objects = {str(all_objects).lower()}\n"
        f"[[cameras]]\nvideo = {json.dumps(files)}\n"
        'tracks = "a.txt"\nformat = "vatic"\noffset = 2\n'
    )
    return folder / "scene.toml"


def paint_at(crop, down=0.5):
    picture = Image.open(io.BytesIO(crop))
    pixel = np.array(picture.getpixel((picture.width // 2, int(picture.height * down))))
    return min(PAINT, key=lambda name: abs(pixel - PAINT[name]).sum())


def looking(request):
    """Reads colours off the crops. A black car's mark would give its place away."""
    colour = paint_at(request.images[0])
    flashes = paint_at(request.images[0], 0.35) == "white"
    if '"colours"' in request.text:
        marks = {"blue": "with a roof rack", "black": "with a tree on its left"}
        return json.dumps({"colours": [colour], "mark": marks.get(colour, "")})
    if '"unsure"' not in request.text:
        return json.dumps({"action": "blinks" if colour == "green" else "flashes its lights"})
    both = ["blinks", "flashes its lights"] * flashes
    return json.dumps(
        {"true": both[:1] if colour == "red" else both, "unsure": both[1:] * (colour == "red")}
    )


def described(server, manifest, what):
    out, served = manifest.parent / "out", {"model": "openai/eyes", "base_url": server.url}
    return generate("tracks", data=manifest, out=out, describe=what, per_family=8, **served)


def test_a_camera_of_several_files_is_described_from_all_of_them(tmp_path):
    manifest = street(tmp_path, ["blue", "green"], files=("a.mp4", "b.mp4"))
    with Server(looking) as server:
        result = described(server, manifest, "objects")
    labels = [entity.label for entity in only_scene(result.folder).entities]
    assert labels == ["the blue car with a roof rack", "the green car"]


def test_only_things_that_their_colours_pick_out_are_named(tmp_path):
    manifest = street(tmp_path, ["red", "blue", "orange", "green", "black"])
    with Server(looking) as server:
        result = described(server, manifest, "objects")
    labels = [(e.label, e.model_labelled) for e in only_scene(result.folder).entities]
    names = ["", "the blue car with a roof rack", "", "the green car", "the black car"]
    assert labels == [(name, bool(name)) for name in names]
    for row in rows_of(result.folder):
        text = f"{row['question']} {row.get('options')} {row['answer']}".lower()
        if re.search("blue|green|black", text):
            assert row["tags"]["labels"] == "model-labelled"
    checked = verify(result.folder)
    assert not checked.unsound
    assert checked.model_labelled == result.model_labelled > 0

    before = rows_of(result.folder)
    described(server, manifest, "objects")  # the server is gone
    assert rows_of(result.folder) == before


def test_a_thing_that_was_not_described_could_look_like_any_other(tmp_path):
    def script(request):
        return "A nice car." if paint_at(request.images[0]) == "red" else looking(request)

    with Server(script) as server:
        result = described(server, street(tmp_path, ["red", "blue", "green"]), "objects")
    assert not any(entity.label for entity in only_scene(result.folder).entities)
    assert result.model_work["objects: unusable"] == 1


def test_nothing_is_named_where_look_alikes_may_have_no_boxes(tmp_path):
    manifest = street(tmp_path, ["red", "blue", "green"], all_objects=False)
    with Server(looking) as server, pytest.raises(InputError, match="look-alikes"):
        described(server, manifest, "objects")
    (tmp_path / "events.csv").write_text("start,end,action\n4,8,opens\n")
    manifest.write_text('events = "events.csv"\n' + manifest.read_text())
    with pytest.raises(InputError, match="other actors may have no boxes"):
        described(server, manifest, "moments")
    assert server.count == 0


def test_moments_become_events_under_one_of_their_names(tmp_path):
    manifest = street(tmp_path, list(FLASHES))
    with Server(looking) as server:
        result = described(server, manifest, "both")
    scene = only_scene(result.folder)
    assert [(e.action, e.start, e.end, e.clear, e.model_labelled) for e in scene.events] == [
        ("flashes its lights", start, start + 3.5, colour != "red", True)
        for colour, start in FLASHES.items()
    ]
    assert scene.margin_seconds == 2
    assert any(row["provenance"]["events"] for row in rows_of(result.folder))
    assert not verify(result.folder).unsound

    (tmp_path / "a.mp4").unlink()
    with pytest.raises(InputError, match="needs the footage"):
        described(server, manifest, "moments")


def test_a_models_words_are_offered_only_in_the_scene_where_they_were_checked(simulated):
    scenes = read_graph(simulated).values()
    for scene in scenes:
        for event in scene.events:
            event.action, event.model_labelled = f"{event.action} ({scene.id})", True
    footage = [IndexedScene(scene, FrameBudget()) for scene in scenes]
    for family, form in ("prediction", "actor"), ("temporal", "after"):
        rows = family_rows(family, [form], footage, 12, 0)
        assert rows
        assert all(row["group"] in option for row in rows for option in row["options"])


ASKED = (
    "In this footage, which of these happens after a man enters in Camera A but before a car stops?"
)
SLOTS = ["a man enters in Camera A", "a car stops"]


@pytest.mark.parametrize(
    ("new", "is_kept"),
    [
        ("What occurs in the clip after a man enters in Camera A but before the car stops?", True),
        ("After a man entered in Camera A but before a car stopped, what occurs in a clip?", True),
        (ASKED.replace("after", "before").replace("but before", "but after"), False),
        ("In the clip, what occurs after a car stops but before a man enters in Camera A?", False),
        ("In the clip, what occurs after a car enters in Camera A but before a man stops?", False),
        (ASKED.replace("Camera A", "Camera"), False),
        (ASKED.replace("enters in", "enters to"), False),
        (ASKED.replace("happens", "does not happen"), False),
        (ASKED.replace("happens", "doesn't happen"), False),
        (ASKED.replace("a man", "a tall man"), False),
        (f"{ASKED} The door opens.", False),
        (f"{ASKED} It is A.", False),
        (f"{ASKED} A", False),
        (f"**{ASKED}**", False),
        ("", False),
    ],
)  # fmt: skip
def test_a_rewording_keeps_its_meaning_and_adds_none(new, is_kept):
    if is_kept:
        check_meaning(ASKED, new, SLOTS)
    else:
        with pytest.raises(ValueError, match=r"^it "):
            check_meaning(ASKED, new, SLOTS)


def test_rewording_sees_no_key_falls_back_and_stays_verifiable(tmp_path):
    def text_of(request):
        return request.text.partition(">>>\n")[2].partition("\n<<<")[0]

    def script(request):
        text = text_of(request)
        new = (
            text.replace("start", "begin").replace("this footage", "the video")
            if "?" in text
            else f"{text}."
        )
        return json.dumps({"text": f"Not so: {new}" if "cube" in text else new})

    options = {"scenes": 2, "render": False, "families": "temporal=16,counting=4"}
    generate("simulated", out=tmp_path / "plain", **options)
    options |= {"reword": True, "writer": "openai/pen", "crossview": True}
    with Server(script) as server:
        result = generate("simulated", out=tmp_path / "new", base_url=server.url, **options)
    plain, rows = rows_of(tmp_path / "plain"), rows_of(result.folder)
    texts = {text for row in plain for text in (row["question"], *row.get("options", ()))}
    assert set(map(text_of, server.requests)) == texts
    assert len({r.text.replace(text_of(r), "").split("<<<")[0] for r in server.requests}) == 2

    wordings = defaultdict(set)
    for old, new in zip(plain, rows, strict=True):
        assert (new["answer"], new["videos"]) == (old["answer"], old["videos"])
        assert new["question"] == old["question"] or "cube" not in old["question"]
        for before, after in zip(old.get("options", ()), new.get("options", ()), strict=True):
            wordings[before].add(after)
    assert any("to begin" in row["question"] for row in rows)
    assert wordings == {text: {text if "cube" in text else f"{text}."} for text in wordings}
    assert result.model_work["rewordings: unusable"] == sum("cube" in text for text in texts) > 0
    checked = verify(result.folder)
    changed = sum(
        (old["question"], old.get("options")) != (new["question"], new.get("options"))
        for old, new in zip(plain, rows, strict=True)
    )
    assert (checked.unsound, checked.reworded) == ({}, changed)
    assert changed > 0
