"""The question browser's data, as scripts: a page that opens from disk cannot fetch JSON.

An index holds what the list needs. Replies and prompts come in chunks, loaded when wanted.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import orjson

from crosslens.benchmarks import Result
from crosslens.core import MAIN, Question
from crosslens.reporting.private import label, message, write_public
from crosslens.reporting.report.accounts import OUTCOME_COLOURS
from crosslens.reporting.report.entries import RunEntry, classify, compare_rules
from crosslens.reporting.report.frames import Album, Thumbnails
from crosslens.reporting.report.prompts import Prompts
from crosslens.reporting.report.reasons import MOST_REASONS, Reason, describe_reason
from crosslens.reporting.report.sections import Section

_CHUNK = 64
_LISTED_CHARACTERS = 1000
_MOST_CHARACTERS = 100_000


def write_questions(
    folder: Path,
    section: Section,
    prompts: Mapping[RunEntry, Prompts],
    album: Album,
    reasons: Sequence[Reason],
) -> None:
    def write(name: str, value: object) -> None:
        script = f'deliver("{name}", {orjson.dumps(value).decode()});\n'
        write_public(folder / "data" / f"{section.slug}.{name}.js", script)

    questions = list(section.questions.values())
    write("index", _make_index(section, album, reasons))
    for number, start in enumerate(range(0, len(questions), _CHUNK)):
        chunk = questions[start : start + _CHUNK]
        write(
            f"replies-{number}",
            [_describe_question(section, question, prompts) for question in chunk],
        )
        write(f"prompts-{number}", [_list_prompts(section, q.id, prompts, album) for q in chunk])


def _make_index(section: Section, album: Album, reasons: Sequence[Reason]) -> dict[str, object]:
    facets = [
        (
            label(name),
            {value: at for at, value in enumerate(dict.fromkeys(values.values()))},
            values,
        )
        for name, values in section.facets.items()
    ]
    pictured = {
        id for (e, id), each in album.found.items() if e in section.entries and any(each.names)
    }

    def mark(entry: RunEntry, id: str) -> tuple[object, ...] | None:
        if (result := entry.results.get(id)) is None:
            return None
        error = entry.errors.labels.get(id) if entry.errors else None
        credit = result.score.credit().value
        partial = int(100 * credit) if 0 < credit < 1 or classify(result) == "scored" else None
        return classify(result), compare_rules(result), error and label(error.kind), partial

    def list_reasons(id: str) -> str:
        results = (entry.results[id] for entry in section.entries if id in entry.results)
        return "\n".join(dict.fromkeys(filter(None, map(describe_reason, results))))

    return {
        "chunk": _CHUNK,
        "colours": OUTCOME_COLOURS,
        "runs": [
            (e.name, e.colour, e.is_imported, e.run.protocol.input == "video")
            for e in section.entries
        ],
        "facets": [(name, list(map(label, places))) for name, places, _ in facets],
        "reasons": [(reason.text, sorted(reason.ids)) for reason in reasons[:MOST_REASONS]],
        "rows": [
            (
                id,
                _write_list_text(question)[:_LISTED_CHARACTERS],
                "\n".join(question.options)[:_LISTED_CHARACTERS] + "\n" + list_reasons(id),
                [places.get(values[id]) if id in values else None for _, places, values in facets],
                [mark(entry, id) for entry in section.entries],
                id in pictured,
                bool(question.copy_of),
                id in section.disputed,
            )
            for id, question in section.questions.items()
        ],
    }


def _write_list_text(question: Question) -> str:
    """Descriptions are all asked for in the same words, so the reference tells them apart."""
    is_described = question.kind == "description" and question.answer
    return f"{question.text} {question.answer}" if is_described else question.text


def _describe_question(
    section: Section, question: Question, prompts: Mapping[RunEntry, Prompts]
) -> dict[str, object]:
    def note_dispute(result: Result) -> dict[str, object]:
        own = result.question
        if own.id not in section.disputed:
            return {}
        return {"asked": {"text": _shorten(own.text), "options": own.options, "key": own.answer}}

    results = ((entry, entry.results.get(question.id)) for entry in section.entries)
    return {
        "kind": question.kind,
        "text": _shorten(question.text),
        "options": question.options,
        "key": question.answer,
        "rubric": _list_pairs(question.rubric),
        "copyOf": question.copy_of,
        "answers": [
            result and _describe_answer(entry, result, prompts[entry]) | note_dispute(result)
            for entry, result in results
        ],
    }


def _describe_answer(entry: RunEntry, result: Result, prompts: Prompts) -> dict[str, object]:
    score, reply, question = result.score, result.reply, result.question
    error = entry.errors.labels.get(question.id) if entry.errors else None
    read = score.answer
    fields = {
        "reply": reply and _shorten(reply.text),
        "reasoning": (reply and _shorten(reply.reasoning)) or None,
        "cutOff": (reply and reply.finish == "length") or None,
        "tokens": (reply and reply.usage.output_tokens) or None,
        "read": _shorten(read) if isinstance(read, str) else read,
        "reason": message(score.reason, question.videos) if score.reason else None,
        "credits": [
            (None if name == MAIN else name, round(credit.value, 4), round(credit.authors_rule, 4))
            for name, credit in score.credits.items()
        ],
        "verdicts": [
            (label(judge), verdict.credits[MAIN].value if MAIN in verdict.credits else None,
             _list_pairs(verdict.details))
            for judge, verdict in result.verdicts.items()
        ] or None,
        "calls": prompts.calls(question.id) or None,
        "error": error and (label(error.kind), _shorten(error.reason)),
    }  # fmt: skip
    return {name: value for name, value in fields.items() if value is not None}


def _list_prompts(
    section: Section, id: str, prompts: Mapping[RunEntry, Prompts], album: Album
) -> list[dict[str, object]]:
    """Return each different prompt, with the runs that were sent it."""
    alike: dict[tuple[bytes, Thumbnails, str], list[int]] = {}
    for at, entry in enumerate(section.entries):
        if id in prompts[entry]:
            thumbnails = album.found.get((entry, id), album.rest)
            sent = prompts[entry].public(id), thumbnails, entry.run.protocol.input
            alike.setdefault(sent, []).append(at)
    return [
        {"runs": runs, "prompt": orjson.Fragment(prompt), "thumbnails": thumbnails}
        for (prompt, thumbnails, _), runs in alike.items()
    ]


def _list_pairs(values: Mapping[str, object]) -> list[tuple[str, object]]:
    return list(values.items())


def _shorten(text: str) -> str:
    """Both ends are kept, since the answer is usually at one of them."""
    if (extra := len(text) - _MOST_CHARACTERS) <= 0:
        return text
    half = _MOST_CHARACTERS // 2
    return f"{text[:half]}\n[{extra:,} characters are left out of the report]\n{text[-half:]}"
