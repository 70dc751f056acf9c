"""COCO-video and Label Studio's exports."""

import json
from contextlib import suppress
from random import Random

import pytest

from crosslens.construction import generate, verify
from crosslens.core import InputError
from tests.construction.crossings import (
    HEIGHT,
    WIDTH,
    list_passages,
    read_scene,
    true_boxes,
    true_passages,
    write_scene,
)
from tests.support.videos import write_video

CATEGORIES = [{"id": 3, "name": "Person"}]


def coco_vid(_):
    """Both cameras are in the one file, the second first."""
    videos = [{"id": camera + 10, "name": f"train/cam{camera}"} for camera in (2, 1)]
    images = [
        {"id": 1000 * camera + frame, "video_id": camera + 10, "frame_id": frame - 1}
        for camera in (1, 2)
        for frame in range(1, 740)
    ]
    annotations = [
        {"image_id": 1000 * camera + frame, "instance_id": person, "category_id": 3, "bbox": box}
        for camera in (1, 2)
        for frame, person, *box in true_boxes(camera)
    ]
    return {
        "videos": videos,
        "images": images,
        "annotations": annotations,
        "categories": CATEGORIES,
    }


def youtube_vis(boxes):
    video = {"id": 1, "file_names": [f"clip/{n:05}.jpg" for n in range(739)]}
    tracks = [{"id": n, "video_id": 1, "category_id": 3, "bboxes": [None] * 739} for n in range(6)]
    for frame, person, *box in boxes:
        tracks[person - 1]["bboxes"][frame - 1] = box
    return {"videos": [video], "annotations": tracks, "categories": CATEGORIES}


def keyframe(frame, box, enabled=True, rate=30):
    x, y, width, height = (100 * n / side for n, side in zip(box, (WIDTH, HEIGHT) * 2, strict=True))
    shape = {"x": x, "y": y, "width": width, "height": height, "rotation": 0}
    return {"frame": frame, "time": frame / rate, "enabled": enabled, **shape}


def regions(camera):
    """The tool counts 30 frames a second here, though the video has 10."""
    for person in range(1, 7):
        first, *_, last = ((3 * f - 2, box) for f, p, *box in true_boxes(camera) if p == person)
        sequence = [keyframe(*first), keyframe(*last, enabled=last[0] > 2210)]
        value = {"framesCount": 2217, "sequence": sequence}
        region = {"id": f"r{camera}{person}", "to_name": "video"}
        yield region | {"from_name": "box", "value": value | {"labels": ["Person"]}}
        yield region | {"from_name": "badge", "value": value | {"text": [str(person)]}}


def label_studio(_):
    return [
        {
            "id": camera,
            "data": {"video": f"/data/upload/4/0a1b2c3d-cam{camera}.mp4"},
            "annotations": [
                {"result": [], "updated_at": "2025-01-01"},
                {"result": [*regions(camera)], "updated_at": "2025-01-02"},
                {"result": [], "updated_at": "2025-01-03", "was_cancelled": True},
            ],
        }
        for camera in (2, 1)
    ]


def json_min(_):
    return [
        {
            "id": camera,
            "video": f"/data/local-files/?d=my%20clips/cam{camera}.mp4",
            "box": [region["value"] for region in regions(camera) if region["from_name"] == "box"],
        }
        for camera in (1, 2)
    ]


@pytest.mark.parametrize("write", [coco_vid, youtube_vis, label_studio, json_min])
def test_each_export_gives_the_true_events_and_sound_questions(write, tmp_path):
    manifest = write_scene(tmp_path, write, suffix="json")
    assert list_passages(read_scene(manifest)) == true_passages()
    families = "localisation.place=4,summarization=4"
    assert generate("tracks", data=manifest, out=tmp_path, families=families).skipped == {}
    assert verify(tmp_path).unsound == {}


def test_label_studio_follows_people_only_by_an_id_that_was_typed(tmp_path):
    scene = read_scene(write_scene(tmp_path, label_studio, "id_attribute = 'badge'", "json"))
    assert [len(entity.sightings) for entity in scene.entities] == [2] * 6
    with pytest.raises(InputError, match="ids do not follow an object"):
        read_scene(write_scene(tmp_path, label_studio, "global_ids = true", "json"))


def test_an_export_that_lacks_a_camera_is_not_given_to_both(tmp_path):
    manifest = write_scene(tmp_path, lambda _: label_studio(None)[1:], suffix="json")
    with pytest.raises(InputError, match=r"annotated on cam1\.mp4"):
        read_scene(manifest)
    manifest.write_text(manifest.read_text().replace("2.json", "1.json"))
    with pytest.raises(InputError, match=r"no single camera cam2\.mp4"):
        read_scene(manifest)


def one_camera(folder, document, settings=""):
    (folder / "a.json").write_text(json.dumps(document))
    (folder / "a.toml").write_text(f"[[cameras]]\nvideo = 'a.mp4'\ntracks = 'a.json'\n{settings}")
    return read_scene(folder / "a.toml")


def task(value, kind="annotations"):
    return [{"data": {"video": "a.mp4"}, kind: [{"result": [{"id": "r", "value": value}]}]}]


def test_a_box_is_gone_after_a_disabled_keyframe_and_stays_after_the_last_enabled_one(tmp_path):
    write_video(tmp_path / "a.mp4", 40, fps=10)
    upwards = (112, 168, 112, -84)
    sequence = [keyframe(f, upwards, f != 25, rate=24) for f in (1, 25, 49)]
    (entity,) = one_camera(tmp_path, task({"framesCount": 97, "sequence": sequence})).entities
    assert [stay.times for stay in entity.sightings] == [[0, 1], [2, 4]]
    assert entity.sightings[0].boxes[0] == (0.25, 0.25, 0.5, 0.5)


def test_predictions_are_a_tracker_s_output(tmp_path):
    sequence = [keyframe(frame, (0, 0, 90, 90)) | {"score": 0.2} for frame in (1, 90)]
    (entity,) = one_camera(tmp_path, task({"sequence": sequence}, "predictions")).entities
    assert entity.model_labelled and not any(entity.sightings[0].clear)


def test_timeline_labels_are_events_at_the_rate_that_the_user_gives(tmp_path):
    document = task({"ranges": [{"start": 25, "end": 73}], "timelinelabels": ["Door_open"]})
    with pytest.raises(InputError, match="frameRate"):
        one_camera(tmp_path, document)
    (event,) = one_camera(tmp_path, document, "fps = 24").events
    assert (event.action, event.start, event.end) == ('shows "door open"', 1, 3)


def test_tao_is_annotated_once_a_second_from_the_middle_and_not_in_full(tmp_path):
    size = {"width": WIDTH, "height": HEIGHT}
    document = {
        "videos": [{"id": 0, "not_exhaustive_category_ids": [3], **size}],
        "images": [{"id": n, "frame_id": n, "frame_index": 390 + 30 * n} for n in range(9)],
        "annotations": [
            {"image_id": n, "track_id": 0, "category_id": 3, "bbox": [9, 9, 50, 90]} for n in (3, 4)
        ],
        "categories": CATEGORIES,
    }
    scene = one_camera(tmp_path, document, "fps = 30")
    (stay,) = scene.entities[0].sightings
    assert [time for time, clear in zip(stay.times, stay.clear, strict=True) if clear] == [16, 17]
    assert (scene.cameras[0].known_start, scene.all_entities) == (13, False)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (coco_vid(None), r"no single camera a.mp4. Give this one's `id`, of 12 \(train/cam2\)"),
        ([{"data": {"video": "a.mp4"}, "annotations": []}], "has no annotation"),
        ({"categories": [], "images": [{"id": 1}]}, "not laid out as COCO-video"),
        ([{"image_id": 1, "bbox": [1, 2, 3, 4], "score": 0.9}], "neither COCO-video nor"),
        ([1, 2], "not laid out as"),
    ],
    ids=range(5),
)
def test_other_json_is_refused_with_the_cause(document, message, tmp_path):
    with pytest.raises(InputError, match=message):
        one_camera(tmp_path, document, "fps = 10\nsize = [448, 336]")


def damage(node, rng):
    """Replace one value somewhere in a document."""
    if not isinstance(node, (dict, list)) or not node or rng.random() < 0.1:
        return rng.choice((None, "", "x", -1, 0, 1e300, 10**30, float("nan"), [], {}, True))
    at = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    copy = node.copy()
    copy[at] = damage(node[at], rng)
    return copy


def test_damaged_exports_are_read_or_refused_but_never_crash(tmp_path):
    box = {"image_id": 1, "track_id": 0, "category_id": 3, "bbox": [9, 9, 50, 90], "score": 0.9}
    coco = {
        "videos": [{"id": 0, "fps": 5, "name": "a"}],
        "images": [{"id": n, "frame_id": n + 2, "width": 448, "height": 336} for n in (0, 1)],
        "annotations": [box],
        "categories": CATEGORIES,
    }
    sequence = [keyframe(frame, (0, 0, 90, 90)) for frame in (1, 90)]
    spans = {"ranges": [{"start": 2, "end": 9}], "timelinelabels": ["a"]}
    rng = Random(0)
    for document in [coco, task({"framesCount": 99, "sequence": sequence, **spans})] * 200:
        with suppress(InputError):
            one_camera(tmp_path, damage(document, rng))
