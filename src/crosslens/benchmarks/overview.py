"""What was understood of a benchmark's files, for a person to hold against them."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase as LETTERS

from crosslens.core import Question, View
from crosslens.core.errors import join_names

_FEWEST_ROWS = 3
_LONGEST_TEXT = 70


@dataclass(frozen=True, slots=True)
class ExampleRow:
    id: str
    kind: str
    question: str
    key: str
    footage: str


@dataclass(frozen=True, slots=True)
class Overview:
    kinds: Mapping[str, int]
    """How many questions there are of each kind, the commonest first."""
    examples: Sequence[ExampleRow]
    """The first question of each kind, the first with a span, and more if those are few."""
    tags: Sequence[str]
    """The columns that only label questions."""

    def describe(self) -> list[str]:
        """Return it as lines to print."""
        lines = ["Kinds: " + ", ".join(f"{n:,} {kind}" for kind, n in self.kinds.items()) + "."]
        for row in self.examples:
            lines += [f"  {row.id} ({row.kind}): {row.question}"]
            lines += [f"    key: {row.key}", f"    shows: {row.footage}"]
        return lines + [f"Kept as labels only: {join_names(self.tags, 30)}."] * bool(self.tags)


def survey_questions(questions: Sequence[Question]) -> Overview:
    """Count the kinds, and pick a few questions that show how keys and spans were read."""
    sound = [question for question in questions if not (question.fault or question.copy_of)]
    firsts = {question.kind: question for question in reversed(sound)}
    spanned = [question for question in sound if any(view.spans for view in question.views)]
    chosen = {question.id for question in [*firsts.values(), *spanned[:1]]}
    others = [question.id for question in sound if question.id not in chosen]
    chosen.update(others[: max(0, _FEWEST_ROWS - len(chosen))])
    return Overview(
        dict(Counter(question.kind for question in sound).most_common()),
        [_describe_row(question) for question in sound if question.id in chosen],
        list(dict.fromkeys(tag for question in sound for tag in question.tags)),
    )


def _describe_row(question: Question) -> ExampleRow:
    shown = [_describe_view(view) for view in question.views if not view.hidden]
    shown += [os.path.basename(image.path) for image in question.references]
    text, key = _shorten(question.text), _describe_key(question)
    return ExampleRow(question.id, question.kind, text, key, join_names(shown, 4) or "nothing")


def _describe_key(question: Question) -> str:
    match question.kind, question.answer:
        case _, None:
            return "none"
        case "choice" | "multi", str(letters):
            texts = dict(zip(LETTERS, question.options, strict=False))
            named = "; ".join(f"{letter}. {texts.get(letter, '')}" for letter in letters)
            return _shorten(named) + f" (of {len(texts)} options)" * bool(texts)
        case "interval", [start, end]:
            return f"{start:g} to {end:g} s"
        case "moment", seconds:
            return f"{seconds:g} s, within {question.rubric.get('tolerance', 0):g} s"
        case "order", list(order):
            return "->".join(map(str, order))
    return _shorten(str(question.answer))


def _describe_view(view: View) -> str:
    video = view.video
    spans = [
        f"{span.start_seconds:g} to {span.stop_seconds:g} s"
        if span.stop_seconds
        else f"from {span.start_seconds:g} s"
        for span in view.spans
    ]
    notes = [
        join_names(spans, 3) or "whole",
        f"{len(video.paths):,} files" * (len(video.paths) > 1),
        f"track {video.track}" * (video.track != 1),
        f"offset {view.offset_seconds:g} s" * bool(view.offset_seconds),
        os.path.basename(view.subtitles),
    ]
    return f"{os.path.basename(video.path)} ({', '.join(filter(None, notes))})"


def _shorten(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_TEXT else f"{line[: _LONGEST_TEXT - 3]}..."
