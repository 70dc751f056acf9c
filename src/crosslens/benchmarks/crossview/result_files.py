"""The authors' result files: for each dataset and category, an object with a key a question."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crosslens.benchmarks.base import Result
from crosslens.benchmarks.crossview.layout import CATEGORIES, DATASETS, category_of, dataset_in
from crosslens.benchmarks.crossview.measures import EXACT, ROUGE, first_token
from crosslens.core import InputError, Question, Reply
from crosslens.core.disk import write_whole
from crosslens.core.errors import join_names, unknown
from crosslens.core.files import read_json, read_text
from crosslens.core.values import quote_value

_REPLY_FIELDS = ("reply", "predicted_answer", "generated_answer")
_NO_SCENE = "scene"
"""What the authors' evaluator calls the scene of a row that has no `scene_id`."""


@dataclass(frozen=True, slots=True)
class Entry:
    """One result, stored under `<scene>_<type>_<index>`."""

    where: str
    scene: str
    type: str
    category: str
    index: int
    question: str
    key: object
    reply: str
    strategy: str


def holds_results(path: Path) -> bool:
    """Results are an object of objects, and questions are an array."""
    return bool(re.match(r'\s*\{\s*"[^"]*_\d+"\s*:\s*\{', read_text(path)))


def entries_in(path: Path) -> list[Entry]:
    document = read_json(path)
    if not isinstance(document, dict):
        raise InputError(f"{path} is not a CrossView result file, which is an object of results.")
    return [
        _entry(f"{path}, result {quote_value(name)}", name, row) for name, row in document.items()
    ]


def strategies_in(path: Path) -> set[str]:
    return {entry.strategy for file in _files(path) for entry in entries_in(file)} - {""}


def read_replies(path: Path, questions: Sequence[Question]) -> dict[str, Reply]:
    """Results of datasets and categories that were not chosen are passed over."""
    lookup: dict[object, list[Question]] = defaultdict(list)
    for question in questions:
        if not question.copy_of:
            lookup[_index(question)].append(question)
            lookup[question.text.strip()].append(question)
    chosen = {(question.tags["dataset"], question.task) for question in questions}
    datasets = {dataset for dataset, _ in chosen}
    replies: dict[str, Reply] = {}
    places: dict[str, str] = {}
    for file in _files(path):
        named = dataset_in(file)
        # Question files in a folder of any other name may be of any dataset.
        scope = (datasets & {named} or datasets - {*DATASETS}) if named else datasets
        for entry in entries_in(file):
            if chosen.isdisjoint((dataset, _category(entry, file)) for dataset in scope):
                continue
            candidates = [*lookup.get(entry.index, ()), *lookup.get(entry.question.strip(), ())]
            id = _match(entry, _category(entry, file), scope, candidates).id
            if replies.setdefault(id, Reply(entry.reply)).text != entry.reply:
                raise InputError(
                    f"{entry.where} and {places[id]} are different replies to {id}. Give the "
                    "results of one model and one strategy."
                )
            places[id] = entry.where
    return replies


def write_results(path: Path, results: Sequence[Result], model: str, strategy: str) -> list[Path]:
    """`path` is a folder or, for one category, a `.json` file. Failed questions have no entry."""
    served = re.sub(r"^(?:openai|azure|anthropic|google|hf)/", "", model)
    name = re.sub(r"[^\w.-]", "_", served).lstrip(".") or "model"
    tables: dict[Path, dict[str, Any]] = {}
    for result in results:
        question = result.question
        dataset, details = question.tags["dataset"], question.details
        file = (
            path / name / dataset / strategy / f"{name}_{dataset}_{strategy}_{question.task}.json"
        )
        table = tables.setdefault(file, {})
        if result.reply is not None:
            place = f"{details['scene'] or _NO_SCENE}_{details['type']}_{_index(question)}"
            table[place] = _row(result, result.reply.text, strategy)
    if path.suffix == ".json" and not path.is_dir():
        if len(tables) > 1:
            raise InputError("Each dataset and category gets a file of its own, so give a folder.")
        tables = dict.fromkeys([path], *tables.values())
    # The names leave out the frame count, so two runs can have the same ones.
    if taken := [str(file) for file, table in tables.items() if not _extends(table, file)]:
        raise InputError(
            f"Other results are already in {join_names(taken, 3)}. Choose another --to."
        )
    for file, table in tables.items():
        write_whole(file, json.dumps(table, indent=4))
    return list(tables)


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for depth in range(5):
        for file in sorted(path.glob("*/" * depth + "[!.]*.json")):
            if holds_results(file):
                yield file


def _entry(where: str, name: str, row: object) -> Entry:
    field = next((f for f in _REPLY_FIELDS if f in row), None) if isinstance(row, dict) else None
    if field is None or not isinstance(row, dict):
        raise InputError(f"{where} has neither predicted_answer nor generated_answer.")
    type = str(row.get("question_type"))
    place = re.fullmatch(rf"(.*)_{re.escape(type)}_([0-9]{{1,9}})", name, re.DOTALL)
    if place is None:
        raise InputError(f"{where} must be named <scene>_<its question_type>_<number>.")
    if (category := category_of(type)) is None:
        raise unknown(f"question_type in {where}:", type, CATEGORIES)
    return Entry(
        where,
        scene="" if place[1] == _NO_SCENE else place[1],
        type=type,
        category=category,
        index=int(place[2]),
        question=str(row.get("question") or ""),
        key=row.get("correct_answer", row.get("reference_answer")),
        reply="" if row[field] is None else str(row[field]),
        strategy=str(row.get("strategy") or ""),
    )


def _category(entry: Entry, file: Path) -> str:
    """A file is named after its question file, whose rows may have another type."""
    words = file.stem.split("_")
    return category_of("_".join(words[-2:])) or category_of(words[-1]) or entry.category


def _match(
    entry: Entry, category: str, datasets: Collection[str], candidates: Sequence[Question]
) -> Question:
    """The question with the entry's place and text or, in a file sorted anew, with its text."""

    def fit(question: Question) -> tuple[bool, bool, bool]:
        same_text = question.text.strip() == entry.question.strip()
        same_scene = question.details["scene"] == entry.scene
        return same_text, same_scene, _index(question) == entry.index

    possible = {
        question.id: question
        for question in candidates
        if question.task == category and question.tags["dataset"] in datasets
        if entry.scene == question.details["scene"]
        or not (entry.scene and question.details["scene"])
    }
    if not possible:
        raise InputError(f"{entry.where} answers no question in the data. Is it the same data?")
    best = max(map(fit, possible.values()))
    question, *others = (each for each in possible.values() if fit(each) == best)
    if others:
        raise InputError(
            f"{entry.where} could answer {question.id} or {others[0].id}. Give the question file "
            "that it was made from, or name its dataset with --set dataset=NAME."
        )
    keys = {str(key).strip().casefold() for key in (entry.key, question.answer)}
    if len(keys) > 1 and entry.key is not None and not question.fault:
        raise InputError(
            f"{entry.where} has the key {quote_value(entry.key)}, but {question.id} has "
            f"{quote_value(question.answer)}, so it was made from other data. To score it by its "
            "own keys, give the result file as --data too."
        )
    return question


def _index(question: Question) -> int:
    return int(question.id.rpartition("/")[2])


def _row(result: Result, reply: str, strategy: str) -> dict[str, Any]:
    question, credit = result.question, result.score.credit
    key = str(question.answer)
    fields: dict[str, Any]
    if question.kind == "open":
        scores = {name: credit(name).authors_rule for name in ROUGE}
        shown = reply.strip()
        fields = {"generated_answer": shown, "reference_answer": key, "rouge_scores": scores}
    elif question.kind == "count":
        shown = reply.strip()
        fields = {"predicted_answer": shown, "correct_answer": key}
        fields["partial_credit"] = credit().authors_rule
        fields["is_correct"] = int(credit(EXACT).authors_rule)
    else:
        shown = first_token(reply)
        fields = {"predicted_answer": shown, "correct_answer": key.lower()}
        fields["is_correct"] = int(credit().authors_rule)
    about = {"question_type": question.details["type"], "strategy": strategy}
    # Their format has no place for a whole reply, which importing it again needs.
    whole = {"reply": reply} if reply != shown else {}
    return {"question": question.text, **fields, **about, **whole}


def _extends(table: dict[str, Any], file: Path) -> bool:
    if not file.exists():
        return True
    stored = read_json(file)
    return isinstance(stored, dict) and all(table.get(k) == row for k, row in stored.items())
