"""A generated benchmark again, in the files that CrossView's own evaluator reads.

That layout shows whole videos and knows no offsets, so each question says which part it is about.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from string import ascii_uppercase as LETTERS

from crosslens.construction.claims import Claim
from crosslens.construction.families import CROSSVIEW_FAMILIES
from crosslens.construction.graph import Camera, Scene
from crosslens.construction.rows import Record
from crosslens.construction.sources import SOURCES
from crosslens.core import InputError, Video, digest
from crosslens.core.disk import write_json
from crosslens.core.files import parse_as
from crosslens.media.files import images_of, list_media

FOLDER = "crossview"


def write_crossview(
    folder: Path, source: str, rows: Sequence[Record], graph: Sequence[Scene]
) -> None:
    """Write `crossview/SOURCE/qa_FAMILY.json` for the families that CrossView has."""
    rows = [row for row in rows if row["task"] in CROSSVIEW_FAMILIES]
    scenes = {scene.id: scene for scene in graph}
    asked = dict.fromkeys(row["provenance"]["scene"] for row in rows)
    names = {name: {_video(folder, c): c.name for c in scenes[name].cameras} for name in asked}
    for family in CROSSVIEW_FAMILIES:
        own = [(row, row["provenance"]["scene"]) for row in rows if row["task"] == family]
        if items := [_item(row, source, scenes[name], names[name]) for row, name in own]:
            write_json(folder / FOLDER / source / f"qa_{family}.json", items)


def refuse_recordings(graph: Sequence[Scene], folder: Path) -> None:
    """The layout has one file for each camera."""
    for camera in (camera for scene in graph for camera in scene.cameras):
        video = camera.locate(folder)
        if camera.files or (Path(video.path).is_dir() and list_media(video).recordings):
            raise InputError(
                f"{camera.name} is recorded in several files, which CrossView's layout cannot "
                "hold. Join them into one, or leave out --crossview."
            )


def clear_crossview(folder: Path, source: str) -> None:
    """Remove an earlier generation's files, which would no longer match the questions."""
    for family in CROSSVIEW_FAMILIES:
        (folder / FOLDER / source / f"qa_{family}.json").unlink(missing_ok=True)


def update_crossview(folder: Path, rows: Sequence[Record], graph: Sequence[Scene]) -> None:
    """Bring the layout in line with reviewed questions, if the benchmark was written in it."""
    for source in SOURCES:
        if any((folder / FOLDER / source).glob("qa_*.json")):
            clear_crossview(folder, source)
            write_crossview(folder, source, [row for row in rows if "provenance" in row], graph)


def _item(row: Record, source: str, scene: Scene, names: Mapping[str, str]) -> Record:
    options = [f"{LETTERS[at]}. {text}" for at, text in enumerate(row.get("options", ()))]
    claim = parse_as(Claim, row["provenance"]["claim"], row["id"])
    names = {path: name for path, name in names.items() if claim.shows(name)}
    stems = {Path(path).stem: name for path, name in names.items()}
    return {
        "question": _part(scene, claim) + row["question"],
        "options": options or None,
        "answer": str(row["answer"]),
        "category": row["task"],
        "question_type": row["task"],
        "dataset": source,
        "scene_id": row["group"],
        "video_paths": list(names),
        "camera_names": stems if len(stems) == len(names) else names,
        "stsg_metadata": {"id": row["id"], "split": row.get("split"), **row["provenance"]},
    }


def _part(scene: Scene, claim: Claim) -> str:
    cameras = [camera for camera in scene.cameras if claim.shows(camera.name)]
    if all(claim.start <= camera.start and camera.end <= claim.end for camera in cameras):
        return ""
    late = [f" {c.name} starts at {c.start:g} s on that clock." for c in cameras if c.start]
    return (
        f'"This footage" is only the part from {claim.start:g} s to {claim.end:g} s of videos that '
        f"run until {max(camera.end for camera in cameras):g} s.{''.join(late)} "
    )


def _video(folder: Path, camera: Camera) -> str:
    """The layout takes only video files, so images that are here are made into one."""
    if camera.video and not camera.is_folder:
        return camera.video if Path(camera.video).is_absolute() else f"../{camera.video}"
    name = f"videos/{digest(camera.images or camera.video)}.mp4"
    images = images_of(Video(str(folder / camera.video), tuple(camera.images)))
    if images and all(Path(image).is_file() for image in images):
        from PIL import Image

        from crosslens.construction.encoder import write_video

        write_video(folder / FOLDER / name, map(Image.open, images), camera.fps)
    return name
