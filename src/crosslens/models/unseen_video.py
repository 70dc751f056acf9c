"""A guard against a user's model that looks for images when it is sent videos."""

from dataclasses import replace
from typing import Any

from crosslens.core import Content, Request, StopError, VideoContent


class _WatchedVideo(VideoContent):
    """A video that notes whether its frames are read."""

    is_seen = False

    def __getattribute__(self, name: str) -> Any:
        if name == "frames":
            vars(self)["is_seen"] = True
        return super().__getattribute__(name)


class _WatchedRequest(Request):
    """A request that notes whether more than its text is read. All else goes through `messages`."""

    is_searched = False

    def __getattribute__(self, name: str) -> Any:
        if name == "messages":
            vars(self)["is_searched"] = True
        return super().__getattribute__(name)

    @property
    def text(self) -> str:
        return Request(messages=super().__getattribute__("messages")).text


def watch_videos(request: Request) -> Request:
    """Return the request in a form that `refuse_unseen_videos` can judge afterwards."""

    def watch(part: Content) -> Content:
        return _WatchedVideo(part.frames) if isinstance(part, VideoContent) else part

    if not request.videos:
        return request
    turns = [replace(turn, content=tuple(map(watch, turn.content))) for turn in request.messages]
    settings = request.system, request.generation, request.affinity
    return _WatchedRequest(None, *settings, messages=turns, shared=request.shared)


def refuse_unseen_videos(request: Request) -> None:
    """Stop if the model went through the content and missed the videos, since it answered blind."""
    if not (isinstance(request, _WatchedRequest) and request.is_searched):
        return
    if not any(isinstance(video, _WatchedVideo) and video.is_seen for video in request.videos):
        raise StopError(
            "The model passed over the request's videos, so it saw none of their frames. Read "
            "`request.frames` or each `VideoContent`'s `frames`, or pass --input images."
        )
