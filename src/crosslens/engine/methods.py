"""The built-in methods. They use nothing that a user's own method cannot."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from crosslens.core import Content, Question, Reply, Wording
from crosslens.core.files import read_templates
from crosslens.engine.context import Context
from crosslens.scoring.credit import FREE_TEXT, credit_for
from crosslens.scoring.cut_off import find_final_text
from crosslens.scoring.readers.text import visible_text

Method = Callable[[Question, Context], Reply | str]

_LOOKS = 3
_OVERVIEW_SHARE = 4
_LOOK = re.compile(r"LOOK\W+(?:camera\W*)?(\d+)[^\d-]+(-?\d+\.?\d*)\D+?(-?\d+\.?\d*)")
_WORDING = Wording(read_templates(Path(__file__).with_name("methods.toml")))


def ask_once(question: Question, context: Context) -> Reply:
    """Send the benchmark's own prompt."""
    return context.ask(context.request())


def vote(method: Method, samples: int) -> Method:
    """Return a method that runs another so many times, and keeps the reply most agreed with.

    That is the majority's answer, or of intervals the one that overlaps the others most. A tie goes
    to the earliest. Free text has no majority, and is asked for once.
    """

    def voting(question: Question, context: Context) -> Reply | str:
        if question.kind in FREE_TEXT:
            return method(question, context)
        replies = [method(question, context) for _ in range(samples)]
        answers = [context.read(reply) for reply in replies]

        def support(at: int) -> float:
            as_key = replace(question, answer=answers[at])
            return sum(credit_for(as_key, answer) for answer in answers)

        return replies[max(range(samples), key=support)]

    return voting


def explore(question: Question, context: Context) -> Reply:
    """Show a quarter of the frame budget, and let the model spend the rest on closer looks."""
    cameras, budget = {c.number: c for c in context.cameras}, context.count_frames()
    frames = context.protocol.frames or budget
    sparse = min(frames, max(frames // _OVERVIEW_SHARE, len(question.views)))
    if not cameras or (left := budget - context.count_frames(sparse)) <= 0:
        return ask_once(question, context)
    lines = (f"{c.number}. {c.name}: {c.start:.1f} to {c.end:.1f} s" for c in cameras.values())
    offer = _WORDING.text("offer", cameras="\n".join(lines), frames=str(left), looks=str(_LOOKS))
    chat = context.chat()
    reply = chat.ask(context.request(sparse).extend(offer))
    for looks in range(_LOOKS, 0, -1):
        if not (asked := _find_look(reply)) or not left:
            break
        seen: list[Content] = []
        camera, (start, end) = cameras.get(int(asked[1])), sorted(map(float, asked.group(2, 3)))
        if camera and any(start <= stop and first <= end for first, stop in camera.spans):
            for frame in context.frames(camera.number, start, end, math.ceil(left / looks)):
                seen += f"\n{frame.view}, {frame.seconds:.1f} s:", frame
        left -= len(seen) // 2
        ending = (
            _WORDING.text("more", frames=str(left)) if left and looks > 1 else _WORDING.text("last")
        )
        reply = chat.ask([*(seen or [_WORDING.text("nothing")]), ending])
    # The numbers of a look that can no longer be had are no answer.
    return replace(reply, text="(no answer)") if _find_look(reply) else reply


def _find_look(reply: Reply) -> re.Match[str] | None:
    return _LOOK.search(visible_text(find_final_text(reply)))


METHODS: Mapping[str, Method] = {"explore": explore}
