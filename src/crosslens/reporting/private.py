"""A report is passed around, so it names no folder, server or key of the machine that made it."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PureWindowsPath

from crosslens.core import Video
from crosslens.models import redact, secrets_in

_WHOLE_PATH = re.compile(r"([\w-]+/)?((?:~?/|[A-Za-z]:[/\\]|\\\\).+)", re.DOTALL)
_FOLDERS = re.compile(r"""(?:(?<![^\s'"(=,])|(?<=\w/))(?:~|[A-Z]:)?[/\\](?:[^\s/\\<>'"]+[/\\])+""")
_ADDRESS = re.compile(r"""https?://[^\s'"<>]*[^\s'"<>.,:;)]""")
_SECRET_FIELD = re.compile(r"key|token$|secret|password|auth", re.IGNORECASE)
# Control characters are not valid in SVG, and the others can make text read backwards.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_SHORTEST_KEY = 12


def label(text: str) -> str:
    """A name on one line. If it is a path, as in `hf//models/mine`, only its end is kept."""
    if path := _WHOLE_PATH.fullmatch(text):
        text = (path[1] or "") + (PureWindowsPath(path[2]).name or "/")
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", " ".join(text.split()))


def message(text: str, videos: Iterable[Video] = ()) -> str:
    """An error without folders or addresses. Those of `videos` are found even with spaces."""
    paths = (path for video in videos for path in (video.path, *video.images[:1]))
    for folder in sorted({os.path.dirname(path) for path in paths}, key=len, reverse=True):
        if len(folder) > 1:
            text = text.replace(folder + os.sep, "")
    return _FOLDERS.sub("", _ADDRESS.sub("[server]", text))


def setting(value: object) -> object:
    """A JSON value that the user set, such as a further request field."""
    if isinstance(value, Mapping):
        return {
            label(name): "[key]" if _SECRET_FIELD.search(name) else setting(each)
            for name, each in value.items()
        }
    if isinstance(value, list | tuple):
        return [setting(each) for each in value]
    return message(label(value)) if isinstance(value, str) else value


def write_public(path: Path, text: str) -> None:
    """Write text without the environment's keys, which an imported reply could hold."""
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(redact(text, secrets_in(()), _SHORTEST_KEY).encode())
