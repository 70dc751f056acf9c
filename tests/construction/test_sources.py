"""Each importer against its raw files, read here in another way."""

import json
import math
import re
from collections import Counter, defaultdict

import av
import numpy as np
import pytest

from crosslens.construction import generate, verify
from crosslens.construction.sources import Order, import_scenes
from crosslens.construction.sources.simulated import COLOURS
from crosslens.core import InputError
from tests.construction import samples
from tests.construction.samples import key_text, rows_of


def imported(source, data):
    return import_scenes(source, Order(data=data, out=data))


def keyframe_tables(folder, root):
    """The real keyframe, turned back from MMDetection3D's layout into nuScenes' tables."""
    (frame,) = json.loads((folder / "keyframe.json").read_text())["data_list"]
    tables, to_ego = samples.Tables(), np.array(frame["lidar_points"]["lidar2ego"])
    to_world = np.array(frame["ego2global"]) @ to_ego
    sample = tables.add("sample", scene_token=tables.add("scene", name="real"), timestamp=0)
    for channel, image in frame["images"].items():
        mount = np.array(image["cam2ego"])
        pose = to_world @ np.linalg.inv(image["lidar2cam"]) @ np.linalg.inv(mount)
        rotation, place = samples.quaternion(mount[:3, :3]), mount[:3, 3].tolist()
        camera = tables.camera(channel, rotation, place, image["cam2img"])
        rotation, place = samples.quaternion(pose[:3, :3]), pose[:3, 3].tolist()
        ego = tables.add("ego_pose", rotation=rotation, translation=place)
        tables.shot(sample, camera, ego, str(folder / image["img_path"]))
    for instance in frame["instances"]:
        x, y, z, length, width, height, yaw = instance["bbox_3d"]
        turn = [[math.cos(yaw), -math.sin(yaw), 0], [math.sin(yaw), math.cos(yaw), 0], [0, 0, 1]]
        category = tables.add("category", name=f"class.{instance['bbox_label']}")
        tables.add(
            "sample_annotation", sample_token=sample, attribute_tokens=[],
            instance_token=tables.add("instance", category_token=category),
            translation=(to_world @ [x, y, z, 1])[:3].tolist(), size=[width, length, height],
            rotation=samples.quaternion(to_world[:3, :3] @ turn),
        )  # fmt: skip
    return tables.write(root), frame["cam_instances"]


def test_nuscenes_boxes_fall_where_mmdetection3d_puts_them(shared, tmp_path):
    root, published = keyframe_tables(shared / "sources/nuscenes-keyframe", tmp_path)
    (scene,) = imported("nuscenes", root)
    errors = []
    for channel, instances in published.items():
        stays = [s for entity in scene.entities for s in entity.sightings if s.camera == channel]
        ours = np.array([stay.boxes[0] for stay in stays]) * (1600, 900, 1600, 900)
        for left, top, right, bottom in (instance["bbox"] for instance in instances):
            # They clip the outline to the picture before they box it, so edges differ there.
            if left > 0 and right < 1600 and bottom < 900:
                errors.append(np.abs(ours - (left, top, right, bottom)).max(axis=1).min())
    # The keyframe keeps each box's yaw alone, while its outlines had the pitch and roll too.
    assert len(errors) == 75
    assert np.median(errors) < 1.5
    assert sum(error > 4 for error in errors) <= 1


def test_lyft_s_cut_tables_import_but_its_distant_cars_are_not_asked_about(shared, tmp_path):
    (scene,) = imported("nuscenes", shared / "sources/lyft")
    assert (len(scene.cameras), len(scene.entities)) == (7, 4)
    with pytest.raises(InputError, match="visible within the frame budget"):
        generate("nuscenes", data=shared / "sources/lyft", out=tmp_path)


@pytest.mark.heavy
def test_nuscenes_directions_are_in_the_reference_s_own_frame(tmp_path):
    root = samples.nuscenes(tmp_path / "data")
    result = generate("nuscenes", data=root, out=tmp_path, per_family=24)
    assert {"temporal", "spatio_temporal", "spatial", "counting", "best_camera"} <= set(
        result.counts
    )
    assert verify(tmp_path).unsound == {}
    boxes = defaultdict(list)
    for box in json.loads((root / "v1.0-mini/sample_annotation.json").read_text()):
        boxes[box["instance_token"]].append(box)
    rows = [row for row in rows_of(tmp_path) if row["tags"]["form"] == "spatial.direction"]
    assert len(rows) >= 8
    for row in rows:
        frame = int(re.search(r"-(\d+)\.jpg", row["videos"][0]["path"][0])[1])
        subject, reference = (boxes[token][frame] for token in row["provenance"]["entities"])
        facing = complex(reference["rotation"][0], reference["rotation"][3]) ** 2
        way = (
            complex(*subject["translation"][:2]) - complex(*reference["translation"][:2])
        ) / facing
        scores = {"in front": way.real, "behind": -way.real, "left": way.imag, "right": -way.imag}
        assert max(scores, key=scores.get) in key_text(row)


def test_a_broken_link_in_nuscenes_is_named(tmp_path):
    root = samples.nuscenes(tmp_path, scenes=1, frames=1)
    (root / "v1.0-mini/instance.json").write_text("[]")
    with pytest.raises(InputError, match="'instance0' is missing"):
        imported("nuscenes", root)


def test_agibot_orders_follow_its_steps_and_claim_no_need_for_several_cameras(tmp_path):
    root = samples.agibot(tmp_path / "data")
    result = generate("agibot", data=root, out=tmp_path, per_family=20)
    assert result.counts["temporal"] == result.counts["event_ordering"] == 20
    assert verify(tmp_path).unsound == {}
    episodes = json.loads((root / "task_info/task_327.json").read_text())
    told = {f"327/{episode['episode_id']}": json.dumps(episode) for episode in episodes}
    for row in rows_of(tmp_path):
        assert row["tags"]["cameras"] == "any"
        if row["task"] == "event_ordering":
            places = [told[row["group"]].index(s) for s in re.findall('"(.+?)"', row["question"])]
            ordered = [places[int(number) - 1] for number in re.findall(r"\d", key_text(row))]
            assert ordered == sorted(places)


def test_ego_exo4d_offers_only_fixed_cameras_and_keeps_a_take_in_one_group(tmp_path):
    result = generate(
        "ego-exo4d", data=samples.ego_exo4d(tmp_path / "d"), out=tmp_path, per_family=20
    )
    assert {"temporal", "event_ordering", "best_camera", "summarization"} <= set(result.counts)
    assert verify(tmp_path).unsound == {}
    rows = rows_of(tmp_path)
    assert {row["group"] for row in rows} == {"kitchen_0", "kitchen_1"}
    offered = {option for row in rows if row["task"] == "best_camera" for option in row["options"]}
    assert offered == {"cam01", "cam02", "cam03", "cam04"}
    assert {video["name"] for video in rows[0]["videos"]} == offered | {"aria01", "gp05"}
    assert "junk" not in (tmp_path / "scenes.jsonl").read_text()


def test_simulated_videos_show_what_the_graph_says(tmp_path):
    generate("simulated", out=tmp_path, scenes=1, cameras=2, families="summarization")
    scene, outcomes = samples.only_scene(tmp_path), Counter()
    for camera in scene.cameras:
        with av.open(tmp_path / camera.video) as video:
            frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
        assert len(frames) == camera.end * camera.fps
        for entity in scene.entities:
            for stay in (stay for stay in entity.sightings if stay.camera == camera.name):
                for time, box, clear in zip(stay.times, stay.boxes, stay.clear, strict=True):
                    picture = frames[round(time * camera.fps)]
                    x, y = 0.45 * box[0] + 0.55 * box[2], 0.4 * box[1] + 0.6 * box[3]
                    pixel = picture[int(y * (len(picture) - 1)), int(x * (picture.shape[1] - 1))]
                    if clear:
                        outcomes[math.dist(pixel.tolist(), COLOURS[entity.id]) < 60] += 1
    # What another holds up, or an outline, is sometimes in the way.
    assert outcomes[True] > max(200, 30 * outcomes[False])
