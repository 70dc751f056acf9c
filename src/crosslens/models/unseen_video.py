"""A guard against a user's model that reads only `request.images` when it is sent videos."""

from dataclasses import fields
from functools import cached_property

from crosslens.core import Content, Image, Request, StopError


class _WatchedRequest(Request):
    """A request that notes what is read of it. `videos` and `frames` count as `parts`."""

    @cached_property
    def read(self) -> set[str]:
        return set()

    @property
    def parts(self) -> tuple[Content, ...]:
        self.read.add("parts")
        return super().parts

    @property
    def images(self) -> list[Image]:
        self.read.add("images")
        return Request(messages=self.messages).images

    @property
    def text(self) -> str:
        return Request(messages=self.messages).text


def watch_videos(request: Request) -> Request:
    """Return the request in a form that `refuse_unseen_videos` can judge afterwards."""
    if not request.videos:
        return request
    return _WatchedRequest(**{item.name: getattr(request, item.name) for item in fields(request)})


def refuse_unseen_videos(request: Request) -> None:
    """Stop if the model looked for pictures and missed the videos, since it answered blind."""
    if isinstance(request, _WatchedRequest) and request.read == {"images"}:
        raise StopError(
            "The model read only `request.images`, which holds no frames when the views are sent "
            "as videos. Read `request.frames` or `request.videos`, or pass --input images."
        )
