"""The benchmarks that ship as TOML files, and the few quirks that those cannot state."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase as LETTERS

from crosslens.benchmarks.base import Result
from crosslens.benchmarks.table import TableBenchmark
from crosslens.core import MAIN, Credit, Grade, Protocol, Question, Verdict
from crosslens.core.disk import write_json
from crosslens.core.files import read_toml

_CAPTION = re.compile(r"^((?:Option|Sentence|Caption) \w: )(.*)", re.MULTILINE)


class CharadesSTA(TableBenchmark):
    """Its prompt asks for a hyphen between the times, since the authors' rule looks for one."""

    def ideal_reply(self, question: Question) -> str:
        return super().ideal_reply(question).replace(", ", " - ")


class EgoSchema(TableBenchmark):
    """The full set's keys are withheld, and its authors' server takes each answer's position."""

    def write_results(
        self, path: Path, results: Sequence[Result], model: str, protocol: Protocol, data: Path
    ) -> list[Path]:
        file = path if path.suffix == ".json" else path / "egoschema.json"
        answers = {result.question.id: result.score.answer for result in results}
        write_json(file, {id: LETTERS.index(a) for id, a in answers.items() if isinstance(a, str)})
        return [file]


class TempCompass(TableBenchmark):
    """Caption matching lists its options in the question, under labels such as `Option 1`."""

    def load(self, data: Path, protocol: Protocol) -> list[Question]:
        return [_offer_captions(q) if q.kind == "open" else q for q in super().load(data, protocol)]

    def ideal_reply(self, question: Question) -> str:
        labels = dict(zip(LETTERS, question.details.get("labels", ()), strict=False))
        return str(labels.get(str(question.answer), question.answer)).rstrip(": ")

    def grade(self, question: Question, reply: str, verdicts: Sequence[Verdict]) -> Grade:
        lettered = reply
        for letter, label in zip(LETTERS, question.details.get("labels", ()), strict=False):
            noun, mark = label.rstrip(": ").split()
            named = rf"(?i:\b{noun}) {mark}\b|^\W*{mark}(?=\W*$|[.:)])"
            lettered = re.sub(named, f"Option {letter}", lettered)
        grade = super().grade(question, lettered, verdicts)
        credit = Credit(grade.credits[MAIN].value, self.authors_rule(question, reply) or 0.0)
        return Grade(grade.answer, {MAIN: credit})


class VideoMME(TableBenchmark):
    """Only some of its videos have subtitles."""

    def load(self, data: Path, protocol: Protocol) -> list[Question]:
        def keep_present(question: Question) -> Question:
            views = [
                v if os.path.isfile(v.subtitles) else replace(v, subtitles="")
                for v in question.views
            ]
            return replace(question, views=tuple(views))

        return list(map(keep_present, super().load(data, protocol)))


class VSIBench(TableBenchmark):
    """Its three levels of relative direction count alike, however many questions each has."""

    def load(self, data: Path, protocol: Protocol) -> list[Question]:
        questions = super().load(data, protocol)
        levels = self.declared.scores.pooled["object_rel_direction"]
        sizes = Counter(question.task for question in questions if question.task in levels)
        return [
            replace(q, weight=sizes.total() / len(sizes) / sizes[q.task]) if q.task in sizes else q
            for q in questions
        ]


_WITH_QUIRKS = {
    "charades-sta": CharadesSTA,
    "egoschema": EgoSchema,
    "tempcompass": TempCompass,
    "videomme": VideoMME,
    "vsi-bench": VSIBench,
}


def load_built_in(path: Path) -> TableBenchmark:
    return _WITH_QUIRKS.get(path.stem, TableBenchmark)(read_toml(path), path.name)


def _offer_captions(question: Question) -> Question:
    offered = _CAPTION.findall(question.text)
    lines = [(label + caption).strip() for label, caption in offered]
    if question.answer not in lines:
        return replace(question, kind="choice", answer=None, fault="Its key is not an option.")
    return replace(
        question,
        kind="choice",
        text=_CAPTION.sub("", question.text).strip(),
        options=tuple(caption.strip() for _, caption in offered),
        answer=LETTERS[lines.index(question.answer)],
        details={"labels": [label for label, _ in offered]},
    )
