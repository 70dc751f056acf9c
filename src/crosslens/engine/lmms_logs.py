"""Replies from the logs that lmms-eval writes with `--log_samples`.

A sample has no id that holds across tools. It is matched to the question whose words and options
its prompt holds. The ids, videos and key that it records tell apart questions that read alike.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from string import ascii_uppercase as LETTERS
from typing import Any

from crosslens.core import InputError, Question, Reply
from crosslens.core.errors import join_names
from crosslens.core.files import Row, parse_json, read_rows, read_text
from crosslens.core.progress import notify

_FAILED = "[LMMS_EVAL_REQUEST_FAILED"
_OWN_FIELDS = ("doc_id", "doc_hash", "input", "target", "resps", "filtered_resps", "token_counts")


@dataclass(slots=True)
class _Sample:
    row: Row
    candidates: list[Question]
    names_video: bool


def find_logs(path: Path) -> list[Path]:
    """Return the sample logs that `path` is or holds, if any."""
    files = sorted(path.rglob("*samples_*.jsonl")) if path.is_dir() else [path]

    def is_log(file: Path) -> bool:
        with file.open("rb") as lines:
            first = lines.readline(1 << 26)
        return b'"doc_id"' in first and b'"filtered_resps"' in first

    return [file for file in files if is_log(file)]


def read_model_name(logs: Sequence[Path]) -> str | None:
    """Return the model that the results file beside a log names."""
    return _read_results(logs[0]).get("model_name") or None


def read_logs(logs: Sequence[Path], questions: Sequence[Question]) -> dict[str, Reply]:
    """Return the replies in sample logs by question id. Samples that fit none are reported."""
    index = _QuestionIndex([question for question in questions if not question.copy_of])
    replies: dict[str, Reply] = {}
    places: dict[str, str] = {}
    lost: list[str] = []
    for log in logs:
        samples = index.match(read_rows(log, _OWN_FIELDS))
        limit = _read_output_limit(log)
        lost += (sample.row.where for sample in samples if len(sample.candidates) != 1)
        for sample in samples:
            if len(sample.candidates) == 1 and (reply := _read_reply(sample.row, limit)):
                id = sample.candidates[0].id
                if replies.setdefault(id, reply) != reply:
                    raise InputError(
                        f"{places[id]} and {sample.row.where} are different replies to {id}. "
                        "Give the logs of one run, with each task once."
                    )
                places[id] = sample.row.where
    if lost:
        notify(
            "Samples that fit none of the chosen questions, or several, are left out: "
            f"{join_names(lost, 1)}."
        )
    return replies


class _QuestionIndex:
    """Questions by their rarest word, so that a prompt is compared with only a few."""

    def __init__(self, questions: Sequence[Question]) -> None:
        self._wordings: dict[str, list[str]] = {}
        self._positions: dict[str, int] = {}
        self._by_word: dict[str, list[Question]] = defaultdict(list)
        sizes: Counter[str] = Counter()
        for question in questions:
            self._wordings[question.id] = [*map(_spell, (question.text, *question.options))]
            self._positions[question.id] = sizes[question.task]
            sizes[question.task] += 1
        self._overall = {question.id: at for at, question in enumerate(questions)}
        words = {id: sorted(set("".join(parts).split())) for id, parts in self._wordings.items()}
        uses = Counter(word for own in words.values() for word in own)
        for question in questions:
            if words[question.id]:
                self._by_word[min(words[question.id], key=uses.__getitem__)].append(question)

    def match(self, rows: Sequence[Row]) -> list[_Sample]:
        """Return each row of one log with the questions that it may be a reply to."""
        samples = [self._find_candidates(row) for row in rows]
        if 2 * sum(sample.names_video for sample in samples) > len(samples):
            for sample in samples:  # the same words about another video are another question
                sample.candidates *= sample.names_video
        for positions in (self._positions, self._overall):
            _settle_by_position(samples, positions)
        return samples

    def _find_candidates(self, row: Row) -> _Sample:
        prompt = _spell(str(row.get("input") or row.get("arguments") or ""))
        names = set(_list_names({name: row[name] for name in row if name not in _OWN_FIELDS}))
        found = [
            question
            for word in set(prompt.split())
            for question in self._by_word.get(word, ())
            if _holds_in_order(prompt, self._wordings[question.id])
        ]
        filmed = [q for q in found if any(PurePath(v.path).stem in names for v in q.videos)]
        found = _prefer(filmed or found, lambda question: question.id in names)
        lengths = {q.id: sum(map(len, self._wordings[q.id])) for q in found}
        found = _prefer(found, lambda question: lengths[question.id] == max(lengths.values()))
        found = _prefer(found, lambda question: _is_key(str(row.get("target")), question))
        return _Sample(row, found, bool(filmed))


def _settle_by_position(samples: Sequence[_Sample], positions: dict[str, int]) -> None:
    """Tell twins apart by `doc_id`, but only where it agrees with our order for the whole task."""
    by_task: dict[str, list[tuple[_Sample, dict[int, Question]]]] = defaultdict(list)
    for sample in samples:
        if isinstance(number := sample.row.get("doc_id"), int):
            for task in {question.task for question in sample.candidates}:
                own = (question for question in sample.candidates if question.task == task)
                by_task[task].append((sample, {positions[q.id] - number: q for q in own}))
    for members in by_task.values():
        shared = set.intersection(*(set(by_offset) for _, by_offset in members))
        is_anchored = any(len(sample.candidates) == 1 for sample, _ in members)
        for offset in shared if is_anchored else shared & {0}:
            for sample, by_offset in members:
                sample.candidates = [by_offset[offset]]


def _prefer(questions: list[Question], test: Callable[[Question], bool]) -> list[Question]:
    return list(filter(test, questions)) or questions


def _spell(text: str) -> str:
    """Return a text's words, each with a space on either side. Tags such as <image> are none."""
    return "".join(f" {word} " for word in re.findall(r"\w+", re.sub(r"<\w+>", " ", text).lower()))


def _holds_in_order(prompt: str, parts: Sequence[str]) -> bool:
    position = 0
    for part in parts:
        if (position := prompt.find(part, position)) < 0:
            return False
        position += len(part)
    return True


def _list_names(value: Any, field: str = "") -> Iterator[str]:
    """Yield whatever may be an id or a video's name in a sample's metrics."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _list_names(name.partition(">>>")[0])  # Charades-STA: video>>>sentence
            yield from _list_names(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _list_names(inner, field)
    elif re.search("pred|answer|truth", field):
        return
    elif isinstance(value, str) or re.search(r"(?:^|_)idx?$", field):
        yield from (str(value), PurePath(str(value)).stem)


def _is_key(target: str, question: Question) -> bool:
    """Tell whether a target is the key: as it is, or as an option's text or position."""
    key = question.answer
    if question.kind == "choice" and isinstance(key, str):
        at = LETTERS.index(key)
        text = "".join(question.options[at : at + 1])
        if target in question.options:
            return target == text
        return target in (key, str(at)) or _spell(target) == _spell(f"{key} {text}")
    numbers = [float(number) for number in re.findall(r"\d+(?:\.\d+)?", target)]
    return target == key or numbers in (key, [key])


def _read_reply(row: Row, limit: int | None) -> Reply | None:
    """Return the text that lmms-eval scored, with the reasoning that it took out of it."""
    text = _unwrap(row.get("filtered_resps"))
    raw = _unwrap(row.get("resps", text))
    if not isinstance(text, str) or not isinstance(raw, str):
        raise row.error(
            "filtered_resps", "It is not one text. Tasks that score likelihoods have no replies."
        )
    if text.startswith(_FAILED):
        return None
    spent = (_unwrap(row.get("token_counts")) or {}).get("output_tokens") or 0
    thought = raw.strip().removesuffix(text) if text else ""
    if not thought.rstrip().endswith(">"):  # no reasoning was taken out, or more than that was
        text, thought = raw, ""
    return Reply(text, "length" if limit and spent >= limit else "stop", thought)


def _unwrap(value: Any) -> Any:
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value


def _read_results(log: Path) -> dict[str, Any]:
    path = log.with_name(f"{log.name.partition('samples_')[0]}results.json")
    results = parse_json(read_text(path), str(path)) if path.is_file() else {}
    return results if isinstance(results, dict) else {}


def _read_output_limit(log: Path) -> int | None:
    task = _read_results(log).get("configs", {}).get(log.stem.partition("samples_")[2], {})
    limit = (task.get("generation_kwargs") or {}).get("max_new_tokens")
    return limit if isinstance(limit, int) else None
