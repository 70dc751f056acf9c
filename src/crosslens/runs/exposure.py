"""What a model or a prompt was fitted to, recorded by content, and which questions that spoils."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from crosslens.core import InputError, MediaError, Question, Video, digest
from crosslens.core.files import read_templates
from crosslens.core.identity import find_model_folders, list_weight_files, sample_weights
from crosslens.core.options import PathLike
from crosslens.media.files import list_files
from crosslens.media.fingerprints import sample_content

RECORD_FILE = "trained_on.toml"
TABLE = "trained_on"
"""The record is a table of TOML, so that it can also stand inside a prompts file."""

Marks = frozenset[str]
"""Digests of footage and questions. They give away neither, so they can travel with a model."""

_FORMAT = "1"
_WEIGHT_BLOCKS = 1024


class Marker:
    """Gives questions their marks, reading each file once."""

    def __init__(self, published_as: str | None) -> None:
        # A published benchmark's groups name its source videos. A user's may be any word.
        self._groups_of = published_as
        self._files: dict[Video, Marks] = {}

    def footage(self, question: Question) -> Marks:
        """One mark for each video file or frame file, whether or not an ablation hides it.

        A reference image beside footage has none: one floor plan may serve every question.
        """
        videos = [view.video for view in question.views] or question.references
        marks = frozenset().union(*map(self._marks_of, videos))
        if self._groups_of and question.group:
            marks |= {digest(self._groups_of, question.group)}
        return marks

    def record(self, questions: Iterable[Question]) -> Marks:
        return frozenset(mark for q in questions for mark in (*self.footage(q), _words(q)))

    def overlapping(self, questions: Sequence[Question], marks: Marks) -> list[str]:
        """Words count only with no footage to go by, since templates repeat over new footage."""
        if not marks:
            return []
        return [q.id for q in questions if not marks.isdisjoint(self.footage(q) or {_words(q)})]

    def _marks_of(self, video: Video) -> Marks:
        if video not in self._files:
            self._files[video] = frozenset()
            with suppress(MediaError):  # a blind run needs no media, and any other reports it
                paths = list_files(video)
                # A file that differs only between its sampled blocks is still the same footage.
                self._files[video] = (
                    frozenset({sample_content(Video(video.path))})
                    if paths == (video.path,)
                    else frozenset().union(*(self._marks_of(Video(path)) for path in paths))
                )
        return self._files[video]


def record_text(marks: Marks) -> str:
    lines = "".join(f"{mark}\n" for mark in sorted(marks))
    return (
        "# Digests of the footage and questions that this was fitted to. Runs on them are marked.\n"
        f'[{TABLE}]\nformat = "{_FORMAT}"\nmarks = """\n{lines}"""\n'
    )


def read_record(path: PathLike, required: bool = False) -> Marks:
    """From a model's folder, its record, or a prompts file."""
    file = Path(os.path.expanduser(path))
    if os.path.isdir(file):
        file /= RECORD_FILE
    table = read_templates(file) if os.path.isfile(file) else {}
    if f"{TABLE}.marks" not in table:
        if required:
            raise InputError(f"{path} has no record of training. Give a folder that `adapt` wrote.")
        return frozenset()
    if table.get(f"{TABLE}.format") != _FORMAT:
        raise InputError(f"{file} was written by a newer crosslens. Upgrade to read it.")
    return frozenset(table[f"{TABLE}.marks"].split())


def model_record(spec: str, root: str = "") -> Marks:
    """A server that was started on a folder goes by that name, or else lists it as the `root`."""
    names = spec.strip().partition("/")[2], root
    return frozenset().union(*(read_record(f) for name in names for f in find_model_folders(name)))


def weights_digest(spec: str) -> str:
    """A cheap digest of a local `hf/` model's weights, or "" for any other model."""
    kind, _, name = spec.strip().partition("/")
    is_local = kind.lower() == "hf" and find_model_folders(name)
    return sample_weights(list_weight_files(name), _WEIGHT_BLOCKS) if is_local else ""


def _words(question: Question) -> str:
    return digest(question.text, sorted(question.options))
