"""3D cues: which point cloud belongs to a question, and its two renders."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from crosslens.core import InputError, Question, Video, digest
from crosslens.core.disk import cache_folder, write_whole
from crosslens.core.errors import join_names, require, unknown
from crosslens.core.memo import Locks
from crosslens.core.options import PathLike

IMAGES_PER_QUESTION = 2
_AXES = ("-y", "y", "z", "-z", "x", "-x")

_drawing = Locks()


@dataclass(frozen=True, slots=True)
class Cue:
    path: Path
    content: str
    """A digest of the file."""
    up: str

    def renders(self) -> tuple[Video, Video]:
        """From above and from the side. They are drawn once and kept in the cache."""
        from crosslens.media import clouds

        name = digest(clouds.VERSION, self.content, self.up)
        top, side = (cache_folder() / "cues" / f"{name}-{view}.png" for view in ("top", "side"))
        with _drawing[name]:
            if not (top.is_file() and side.is_file()):
                pngs = clouds.draw_cloud(clouds.read_cloud(self.path), self.up)
                for path, png in zip((top, side), pngs, strict=True):
                    write_whole(path, png)
        return Video(str(top)), Video(str(side))


def find_cues(source: PathLike, up: str, questions: Sequence[Question]) -> dict[str, Cue]:
    """The cue for each question id. One file serves all of them."""
    path, axis = Path(source).expanduser().absolute(), up.strip().lower().removeprefix("+")
    if axis not in _AXES:
        raise unknown("--cues-up axis", up, _AXES)
    require("cues", "trimesh")
    if not path.exists():
        raise InputError(f"--cues {source} does not exist.")
    originals = [question for question in questions if not question.copy_of]
    files = _in_folder(path, originals) if path.is_dir() else {q.id: path for q in originals}
    cues = {file: Cue(file, _content(file), axis) for file in set(files.values())}
    return {id: cues[file] for id, file in files.items()}


def cues_digest(cues: Mapping[str, Cue]) -> str:
    return digest({id: (cue.content, cue.up) for id, cue in cues.items()})


def _in_folder(folder: Path, questions: Sequence[Question]) -> dict[str, Path]:
    """A cloud is NAME.ply, or the only PLY file under the folder NAME, as COLMAP leaves it."""
    own: dict[str, list[Path]] = {}
    under: dict[str, list[Path]] = {}
    for path in sorted(folder.rglob("[!.]*.[pP][lL][yY]")):
        relative = path.relative_to(folder)
        own.setdefault(relative.with_suffix("").as_posix().casefold(), []).append(path)
        for parent in relative.parents[:-1]:
            under.setdefault(parent.as_posix().casefold(), []).append(path)
    named, files, lacking = under | own, {}, []
    for question in questions:
        stems = [Path(view.video.path).stem for view in question.views[:1]]
        names = [name for name in (question.id, question.group, *stems) if name]
        found = next((named[name.casefold()] for name in names if name.casefold() in named), [])
        if len(found) > 1:
            raise InputError(
                f"Question {question.id} has several point clouds: "
                f"{join_names(map(str, found), 3)}. Keep one."
            )
        if found:
            files[question.id] = found[0]
        else:
            lacking.append(" or ".join(f"{name}.ply" for name in dict.fromkeys(names[::-1])))
    if lacking:
        raise InputError(
            f"{folder} has no point cloud for {len(lacking):,} questions. Name each file after its "
            f"first video, its group or its question: {join_names(lacking, 3)}."
        )
    return files


def _content(path: Path) -> str:
    with path.open("rb") as file:
        if file.read(3).lower() != b"ply":
            raise InputError(f"{path} is not a PLY file. Export the point cloud as PLY.")
        return hashlib.file_digest(file, "sha256").hexdigest()
