"""One request as a page: the very text and image bytes that the model would be sent."""

from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import cast

from crosslens.core import Frame, Image, Part, Prompt, Question, Request, VideoContent
from crosslens.core.disk import refuse_overwrite, write_whole
from crosslens.core.identity import Weights
from crosslens.reporting.pages import data_url, render
from crosslens.reporting.report.private import setting


def write_prompt_page(
    path: Path, question: Question, prompt: Prompt, request: Request, weights: Weights
) -> None:
    refuse_overwrite(path, "--page", b"<title>Prompt for ")
    blocks: list[str | list[tuple[str, str]]] = []
    pictures = iter(prompt.pictures)
    flat = (f for p in request.parts for f in (p.frames if isinstance(p, VideoContent) else [p]))
    pairs = [(sent if isinstance(sent, str) else next(pictures), sent) for sent in flat]
    for is_text, run in groupby(pairs, key=lambda pair: isinstance(pair[1], str)):
        if is_text:
            blocks += [sent for _, sent in run if isinstance(sent, str)]
        else:
            blocks.append([_figure(part, sent) for part, sent in run if isinstance(sent, Image)])
    # The page may be passed around, and a further request field may hold a key.
    extra = cast("dict[str, object]", setting(request.generation.extra))
    request = replace(request, generation=replace(request.generation, extra=extra))
    write_whole(
        path,
        render("prompt.html", question=question, request=request, weights=weights, blocks=blocks),
    )


def _figure(picture: Part, image: Image) -> tuple[str, str]:
    """Its source and caption."""
    caption = (
        f"frame {picture.index}, {picture.seconds:.2f} s" if isinstance(picture, Frame) else ""
    )
    return data_url(image), caption
