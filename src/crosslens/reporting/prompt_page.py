"""One request as a page: the very text and image bytes that the model would be sent."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from crosslens.core import Frame, Image, Picture, Prompt, Question, Request, VideoContent
from crosslens.core.disk import refuse_overwrite, write_whole
from crosslens.core.identity import Weights
from crosslens.reporting.pages import data_url, render
from crosslens.reporting.private import setting


@dataclass(frozen=True, slots=True)
class _Strip:
    """Neighbouring images, or the frames of one video."""

    is_video: bool
    figures: list[tuple[str, str]]
    """Each one's source and caption."""


def write_prompt_page(
    path: Path, question: Question, prompt: Prompt, request: Request, weights: Weights
) -> None:
    refuse_overwrite(path, "--page", b"<title>Prompt for ")
    blocks: list[str | _Strip] = []
    pictures = iter(prompt.pictures)
    for part in request.parts:
        if isinstance(part, str):
            blocks.append(part)
            continue
        is_video = isinstance(part, VideoContent)
        if is_video or not (blocks and isinstance(blocks[-1], _Strip) and not blocks[-1].is_video):
            blocks.append(_Strip(is_video, []))
        images = part.frames if isinstance(part, VideoContent) else [part]
        strip = cast("_Strip", blocks[-1])
        strip.figures.extend((data_url(each), _caption(next(pictures), each)) for each in images)
    # The page may be passed around, and a further request field may hold a key.
    extra = cast("dict[str, object]", setting(request.generation.extra))
    request = replace(request, generation=replace(request.generation, extra=extra))
    write_whole(
        path,
        render("prompt.html", question=question, request=request, weights=weights, blocks=blocks),
    )


def _caption(picture: Picture, image: Image) -> str:
    """Its time is the prompt's, on the clock that the views share, and then the video's own."""
    if image.seconds is None or not image.view:
        return ""
    caption = f"{image.view}, {image.seconds:.2f} s"
    if isinstance(picture, Frame):
        is_offset = abs(picture.seconds - image.seconds) > 0.005
        caption += (
            f" (frame {picture.index}"
            + f", {picture.seconds:.2f} s into its file" * is_offset
            + ")"
        )
    return caption
