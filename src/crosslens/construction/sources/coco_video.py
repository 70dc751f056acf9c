"""COCO-video: CocoVID's and TAO's lists of images, and YouTube-VIS's box for each frame."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any

from crosslens.construction.sources.manifest import CameraEntry
from crosslens.construction.sources.marks import Tracks, make_box, make_mark, noun, parse_numbers
from crosslens.core import InputError
from crosslens.core.values import id_text

_Record = Mapping[str, Any]


def read_coco_video(document: _Record, entry: CameraEntry) -> Tracks:
    """Return the tracks of the one video in the file that is this camera's."""
    videos = document.get("videos") or [{}]
    video = videos[entry.choose([(each.get("id"), _get_name(each)) for each in videos])]

    def select(table: str) -> list[_Record]:
        records = document.get(table) or ()
        return [r for r in records if not video or r.get("video_id", video["id"]) == video["id"]]

    images = select("images")
    if len({image.get("video_id") for image in images}) > 1:
        raise InputError(f"{entry.tracks} has images of several videos, but no list of `videos`.")
    frames = {image["id"]: _find_frame(image) for image in images}
    if len({*frames.values()}) < len(frames):
        raise InputError(f"{entry.tracks}: two images are one frame. Give each its `frame_id`.")
    found = _describe(video, images, sorted(frames.values()))
    found.layout, found.source = entry.boxes, _get_name(video)
    names = {category["id"]: noun(category["name"]) for category in document["categories"]}
    for number, annotation in enumerate(select("annotations"), 1):
        where = f"{entry.tracks}, annotation {annotation.get('id', number)}"
        fields = defaultdict(lambda: None, {**(annotation.get("attributes") or {}), **annotation})
        if "bboxes" in annotation:
            track, boxes = annotation.get("id", number), list(enumerate(annotation["bboxes"]))
        elif annotation["image_id"] in frames:
            ids = (fields[name] for name in (entry.id_attribute, "track_id", "instance_id"))
            track = next((each for each in ids if each is not None), None)
            boxes = [(frames[annotation["image_id"]], annotation["bbox"])]
        else:
            continue
        # A crowd's one box holds several objects.
        found.is_partial |= bool(fields["iscrowd"])
        is_covered = fields["iscrowd"] or fields["ignore"] or fields["occluded"]
        is_covered = is_covered or 0 <= annotation.get("visibility", 1) < 0.5
        score = None if fields["score"] in (None, 1) else float(fields["score"])
        for frame, numbers in boxes:
            if numbers:
                box = make_box(parse_numbers(numbers, where), found.layout)
                mark = make_mark(frame, box, not is_covered, where, score)
                category = names[annotation["category_id"]]
                found.add(None if track is None else id_text(track), category, mark)
    return found


def _get_name(video: _Record) -> str:
    """YouTube-VIS names a video only by the folder of its images."""
    folder = PurePosixPath((video.get("file_names") or ["/"])[0]).parent.name
    return str(video.get("name") or video.get("file_name") or folder)


def _find_frame(image: _Record) -> int:
    """`frame_id` counts only the images that are listed, so a place in the whole video wins."""
    if "mot_frame_id" in image:
        return max(int(image["mot_frame_id"]) - 1, 0)
    for name in ("frame_index", "frame_id"):
        if name in image:
            return int(image[name])
    if not (numbers := re.findall(r"\d+", PurePosixPath(image["file_name"]).stem)):
        raise KeyError("frame_id")
    return int(numbers[-1])


def _describe(video: _Record, images: Sequence[_Record], frames: Sequence[int]) -> Tracks:
    sized = next((each for each in (*images[:1], video) if each.get("width")), None)
    length = len(video.get("file_names") or ()) or int(video.get("length", 0))
    return Tracks(
        first=frames[0] if frames and frames[0] > 1 else 0,  # Some files count from 1.
        frames=frames[-1] + 1 if frames else length,
        fps=float(video.get("fps") or 0) or None,
        size=(int(sized["width"]), int(sized["height"])) if sized else None,
        step=min((after - before for before, after in pairwise(frames)), default=1),
        is_partial=bool(video.get("not_exhaustive_category_ids")),
    )
