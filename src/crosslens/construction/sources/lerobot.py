"""LeRobot data sets, versions 2 and 3. One episode is one scene.

Version 2 has a video and a table for each episode. Version 3 joins many episodes in one of each.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from crosslens.construction.graph import Camera, Scene
from crosslens.construction.sources import Order, laid_out
from crosslens.construction.sources.lerobot_events import FRAME_COLUMNS, find_grips, find_steps
from crosslens.core import InputError
from crosslens.core.files import read_json, read_rows
from crosslens.core.progress import notify

_Record = Mapping[str, Any]
_PLACEHOLDER = re.compile(r"\{(\w+)(?::0(\d)d)?}")


def scenes(order: Order) -> Iterator[Scene]:
    top = order.root.parent if order.root.name == "meta" else order.root
    own = top / "meta/info.json"
    found, silent = 0, 0
    for path in [own] if own.exists() else sorted(top.glob("**/meta/info.json")):
        root = path.parent.parent
        with laid_out(root, "a LeRobot data set"):
            for scene in _read_data_set(root, root.relative_to(top.parent).as_posix()):
                found, silent = found + 1, silent + (not scene.events)
                if scene.events:
                    yield scene
    if found and silent == found:
        raise InputError(
            f"Each episode in {top} has one task throughout, so there is nothing to put in order "
            "or in time. Annotate subtasks, or mark events on the videos with `crosslens review`."
        )
    if silent:
        notify(f"{silent:,} of {found:,} episodes have no steps, and are left out.")


def _read_data_set(root: Path, name: str) -> Iterator[Scene]:
    info = read_json(root / "meta/info.json")
    version, fps = str(info["codebase_version"]), float(info["fps"])
    if not version.startswith(("v2", "v3")):
        raise InputError(f"{root} is LeRobot {version}. Convert it to version 2 or 3.")
    if not (keys := _list_video_keys(info)):
        raise InputError(f"{root} has no videos. Encode its images as videos with LeRobot first.")
    texts = {kind: _read_texts(root, kind) for kind in ("task", "subtask")}
    read_frames, absent = lru_cache(maxsize=1)(_read_frames), 0
    for episode in _read_episodes(root, version):
        number = episode["episode_index"]
        if not (path := root / _fill(info["data_path"], info, episode, "data")).exists():
            absent += 1
            continue
        frames = read_frames(path)[number].to_pydict()
        if len(frames["frame_index"]) != episode["length"]:
            raise ValueError(f"{path.name} does not have all the frames of episode {number}")
        steps = find_steps(episode, frames, texts, fps)
        yield Scene(
            id=f"{name}/{number}",
            cameras=[_make_camera(root, info, episode, key, keys) for key in keys],
            events=steps or find_grips(info, frames),
            global_ids=True,
            margin_seconds=0.0 if steps else 0.1,
        )
    if absent:
        notify(f"{absent:,} episodes of {root} have no data file yet, and are left out.")


def _list_video_keys(info: _Record) -> list[str]:
    return [
        key
        for key, feature in info["features"].items()
        if feature["dtype"] == "video"
        and not any(map(_get_details(feature).get, ("video.is_depth_map", "is_depth_map")))
    ]


def _get_details(feature: _Record) -> _Record:
    return feature.get("info") or feature.get("video_info") or {}


def _read_episodes(root: Path, version: str) -> Iterator[_Record]:
    if version.startswith("v2"):
        yield from read_rows(root / "meta/episodes.jsonl", required=("episode_index", "length"))
    for path in sorted(root.glob("meta/episodes/*/*.parquet")) if version.startswith("v3") else ():
        yield from _read_table(path, "(?!stats/).*").to_pylist()


def _read_texts(root: Path, kind: str) -> dict[int, str]:
    """Return the tasks or subtasks by index. In Parquet the text is pandas' index, of any name."""
    index = f"{kind}_index"
    if (path := root / f"meta/{kind}s.parquet").exists():
        rows: Sequence[_Record] = _read_table(path, ".*").to_pylist()
    elif (path := path.with_suffix(".jsonl")).exists():
        rows = read_rows(path, (index, kind))
    else:
        return {}
    texts = {}
    for row in rows:
        texts[row[index]], *_ = (
            cell for cell in (row.get(kind), *row.values()) if isinstance(cell, str)
        )
    return texts


def _read_frames(path: Path) -> dict[int, pa.Table]:
    """Return each episode's rows, in order."""
    table = _read_table(path, "|".join(map(re.escape, ("episode_index", *FRAME_COLUMNS))))
    table = table.sort_by([("episode_index", "ascending"), ("frame_index", "ascending")])
    rows = defaultdict(list)
    for at, episode in enumerate(table["episode_index"].to_pylist()):
        rows[episode].append(at)
    return {episode: table.slice(own[0], len(own)) for episode, own in rows.items()}


def _read_table(path: Path, columns: str) -> pa.Table:
    """Read only the columns whose names fit a pattern, since others may hold images."""
    try:
        with parquet.ParquetFile(path) as file:
            return file.read(
                [name for name in file.schema_arrow.names if re.fullmatch(columns, name)]
            )
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{path} is not a whole Parquet file ({error}). If it is a Git LFS pointer, pull it."
        ) from error


def _fill(template: str, info: _Record, episode: _Record, table: str, key: str = "") -> str:
    """Fill in a path. `str.format` would let the file's template reach into attributes."""
    fields = {
        "video_key": key,
        "episode_index": episode["episode_index"],
        "episode_chunk": episode["episode_index"] // info.get("chunks_size", 1000),
        **{name: episode.get(f"{table}/{name}") for name in ("chunk_index", "file_index")},
    }
    return _PLACEHOLDER.sub(lambda part: str(fields[part[1]]).zfill(int(part[2] or 0)), template)


def _make_camera(
    root: Path, info: _Record, episode: _Record, key: str, keys: Sequence[str]
) -> Camera:
    """The scene's clock starts with the episode, which may be well into the video."""
    feature, table = info["features"][key], f"videos/{key}"
    details, earlier = _get_details(feature), episode.get(f"{table}/from_timestamp", 0)
    sides = [side for side in feature["shape"] if side > 4]  # Channels come first or last.
    size = details.get("video.width", sides[-1]), details.get("video.height", sides[0])
    name = _name_camera(key)
    return Camera(
        name=name if [*map(_name_camera, keys)].count(name) == 1 else key,
        video=str(root / _fill(info["video_path"], info, episode, table, key)),
        fps=info["fps"],
        size=size,
        # Both ends are rounded inwards, so that no frame of a neighbouring episode is shown.
        start=-math.ceil(1000 * earlier - 1e-6) / 1000,
        annotated_from=0.0 if earlier else None,
        end=round((episode["length"] - 1) / info["fps"], 3),
    )


def _name_camera(key: str) -> str:
    words = re.sub(r"^observation\.(?:images?[._])?", "", key)
    name = " ".join(re.split(r"[._]+", words)).capitalize()
    return f"Camera {name}" if name.isdecimal() else name
