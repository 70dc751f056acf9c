import json
from itertools import groupby

import numpy as np
import pandas as pd
import pytest

import crosslens
from crosslens.construction.sources import Order, import_scenes
from crosslens.core import InputError
from tests.construction.samples import rows_of
from tests.support.server import Server
from tests.support.videos import read_number, write_video

FPS, LENGTH, EPISODES = 5, 80, 3
KEYS = ("observation.images.top", "observation.images.left_wrist")
STEPS = ["reach for the cup", "lift the cup", "pour the water", "wipe the table"]
PATHS = {
    "v2.1": (
        "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
    ),
    "v3.0": (
        "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
        "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
    ),
}


def step_at(episode, frame):
    return (episode + frame // 20) % 4


def list_spans(episode):
    return [(STEPS[step_at(episode, 20 * n)], 4 * n, 4 * n + 4) for n in range(4)]


def write_table(path, rows, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows, **options).to_parquet(path)


def write_data_set(root, version, per_frame=lambda *_: {}, per_episode=lambda _: {}, robot="ur5"):
    features = {key: {"dtype": "video", "shape": [96, 128, 3]} for key in KEYS}
    features["depth"] = {"dtype": "video", "shape": [9, 9], "info": {"video.is_depth_map": True}}
    features["observation.state"] = {"dtype": "float32", "names": ["elbow.pos", "gripper.pos"]}
    info = {"codebase_version": version, "fps": FPS, "chunks_size": 2, "robot_type": robot}
    info |= dict(zip(("data_path", "video_path"), PATHS[version], strict=True), features=features)
    (root / "meta").mkdir(parents=True)
    (root / "meta/info.json").write_text(json.dumps(info))
    episodes = [{"episode_index": n, "length": LENGTH, **per_episode(n)} for n in range(EPISODES)]
    frames = [
        {"episode_index": n, "frame_index": frame, "task_index": 0, **per_frame(n, frame)}
        for n in range(EPISODES)
        for frame in range(LENGTH)
    ]
    if version == "v2.1":
        tasks = [{"task_index": n, "task": text} for n, text in enumerate(STEPS)]
        for name, rows in ("tasks", tasks), ("episodes", episodes):
            (root / f"meta/{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        for n, rows in groupby(frames, lambda row: row["episode_index"]):
            write_table(
                root / PATHS[version][0].format(episode_chunk=n // 2, episode_index=n), rows
            )
        return root
    for n, episode in enumerate(episodes):
        for table in ("data", *(f"videos/{key}" for key in KEYS)):
            episode |= {f"{table}/chunk_index": 0, f"{table}/file_index": 0}
        episode |= {f"videos/{key}/from_timestamp": n * LENGTH / FPS for key in KEYS}
    write_table(root / "meta/episodes/chunk-000/file-000.parquet", episodes)
    write_table(root / "data/chunk-000/file-000.parquet", frames)
    for kind in ("task", "subtask"):
        write_table(root / f"meta/{kind}s.parquet", {f"{kind}_index": range(4)}, index=STEPS)
    return root


def read_scenes(root):
    return import_scenes("lerobot", Order(data=root, out=root))


def as_tasks(episode, frame):
    return {"task_index": step_at(episode, frame)}


def as_subtasks(episode, frame):
    return {"subtask_index": step_at(episode, frame)}


def as_language(episode, _):
    rows = [{"style": "subtask", "content": s, "timestamp": t} for s, t, _ in list_spans(episode)]
    return {"language_persistent": [{"style": "plan", "content": "tidy", "timestamp": 0}, *rows]}


def as_stages(episode):
    columns = (f"dense_subtask_{part}" for part in ("names", "start_times", "end_times"))
    return dict(zip(columns, zip(*list_spans(episode), strict=True), strict=True))


def as_actions(episode):
    return {
        "action_config": [
            {"action_text": text, "start_frame": FPS * start, "end_frame": FPS * end}
            for text, start, end in list_spans(episode)
        ]
    }


@pytest.mark.parametrize(
    ("version", "options", "by_model"),
    [
        ("v2.1", {"per_frame": as_tasks}, False),
        ("v2.1", {"per_episode": as_actions}, False),
        ("v3.0", {"per_frame": as_tasks}, False),
        ("v3.0", {"per_frame": as_subtasks}, False),
        ("v3.0", {"per_frame": as_language}, True),
        ("v3.0", {"per_episode": as_stages}, True),
    ],
)
def test_each_way_to_store_steps_gives_the_same_ones(version, options, by_model, tmp_path):
    scenes = read_scenes(write_data_set(tmp_path, version, **options))
    assert len(scenes) == EPISODES
    for episode, scene in enumerate(scenes):
        assert [camera.name for camera in scene.cameras] == ["Top", "Left wrist"]
        assert [(e.action, e.start, e.end, e.model_labelled) for e in scene.events] == [
            (f'does the step "{text}"', start, end, by_model)
            for text, start, end in list_spans(episode)
        ]
    last = "chunk-001/{}/episode_000002" if version == "v2.1" else "{}/chunk-000/file-000"
    assert scenes[2].cameras[0].video == str(tmp_path / f"videos/{last.format(KEYS[0])}.mp4")


def test_the_model_gets_only_its_episode_s_part_of_a_shared_video(tmp_path):
    root, out = write_data_set(tmp_path / "cups", "v3.0", as_subtasks), tmp_path / "out"
    crosslens.generate("lerobot", data=root, out=out, families="identification=8", frames=16)
    assert crosslens.verify(out).unsound == {}
    for key in KEYS:
        (folder := root / f"videos/{key}/chunk-000").mkdir(parents=True)
        write_video(folder / "file-000.mp4", EPISODES * LENGTH, fps=FPS)
    assert crosslens.verify(out).unsound == {}
    with Server() as server:
        crosslens.run("custom", data=out, out=tmp_path / "r", model="openai/m", base_url=server.url)
    shown = set()
    for request in server.requests:
        frames = [divmod(read_number(image), LENGTH) for image in request.images]
        (episode,) = {episode for episode, _ in frames}
        shown |= {(f"cups/{episode}", STEPS[step_at(*frame)]) for frame in frames}
    assert len({row["group"] for row in rows_of(out)}) > 1
    for row in rows_of(out):
        assert (row["group"], row["options"]["ABCD".index(row["answer"])].split('"')[1]) in shown


def gripping(_, frame):
    """It opens from 2 to 3 s, closes with a short pause from 6 to 9 s, and twitches at 12 s."""
    width = np.interp(frame / FPS, (2, 3, 6, 7, 7.8, 9, 12, 12.2), (1, 40, 40, 20, 20, 5, 5, 9))
    return {"observation.state": [frame, width]}


def test_without_steps_the_events_are_the_gripper_s(tmp_path):
    scene, *_ = read_scenes(write_data_set(tmp_path, "v3.0", gripping, robot="so101_follower"))
    assert [(e.action, e.start, e.end, e.clear) for e in scene.events] == [
        ("opens its gripper", 2, 3, True),
        ("closes its gripper", 6, 9, True),
        ("opens its gripper", 12, 12.2, False),
    ]


def test_a_gripper_of_unknown_direction_is_not_guessed_at(tmp_path):
    with pytest.raises(InputError, match="one task throughout"):
        read_scenes(write_data_set(tmp_path, "v2.1", gripping))


def test_a_pointer_in_place_of_a_table_is_named(tmp_path):
    write_data_set(tmp_path, "v3.0", as_tasks)
    (tmp_path / "data/chunk-000/file-000.parquet").write_text("version 1\noid sha256:00\n")
    with pytest.raises(InputError, match=r"file-000.parquet is not a whole.*Git LFS"):
        read_scenes(tmp_path)
