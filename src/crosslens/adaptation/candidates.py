"""Contexts to try before a prompt: the user's, solved examples, and an LLM's notes on mistakes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from crosslens.benchmarks import Result
from crosslens.core import Generation, InputError, Question, Reply, Request, Wording, digest
from crosslens.core.errors import join_names
from crosslens.core.files import read_templates, read_text
from crosslens.core.options import PathLike, user_path
from crosslens.engine import user_templates
from crosslens.models import Channel
from crosslens.runs import Job
from crosslens.scoring.cut_off import find_final_text
from crosslens.scoring.judges import fenced
from crosslens.scoring.readers import visible_text

_WORDING = Wording(read_templates(Path(__file__).with_name("prompts.toml")))
_MISTAKES_SHOWN = 8
_REPLY_CHARACTERS = 300
_NOTE_CHARACTERS = 4000
_LOCAL_TOKENS = 256
_HOSTED_TOKENS = 4096


@dataclass(frozen=True, slots=True)
class Candidate:
    name: str
    texts: Mapping[str, str]
    """Plain text by scope: `all`, or a domain or task."""
    is_proposed: bool = False


def from_file(path: PathLike, scopes: Sequence[str]) -> Candidate:
    """Plain text for every scope, or a TOML file with a `[context]` table."""
    file = user_path(path)
    if file.suffix.lower() != ".toml":
        texts = dict.fromkeys(scopes, read_text(file).strip())
    else:
        given = Wording({name.casefold(): text for name, text in user_templates(file).items()})
        names = {scope: f"context.{scope.casefold()}" for scope in ("all", *scopes)}
        if others := given.templates.keys() - names.values():
            raise InputError(
                f"{file} holds {join_names(sorted(others))}, but only {join_names(names.values())} "
                "can be tried. Change --by, or give other templates with --prompts."
            )

        def text(scope: str) -> str:
            own = dict.fromkeys([names["all"], names[scope]])
            return "\n\n".join(given.text(name).strip() for name in own if name in given.templates)

        texts = {scope: text(scope) for scope in scopes}
    if not any(texts.values()):
        raise InputError(f"{file} holds no context to try.")
    return Candidate(file.name, {scope: text for scope, text in texts.items() if text})


def solved_examples(job: Job, questions: Sequence[Question], shots: int, seed: int) -> str:
    """Questions with different keys come first, so that the examples do not teach one letter."""
    turns: dict[str, int] = {}

    def turn(question: Question) -> int:
        key = str(question.answer)
        turns[key] = turns.get(key, -1) + 1
        return turns[key]

    shuffled = sorted(questions, key=lambda question: digest(seed, question.id))
    chosen = sorted(shuffled, key=turn)[:shots]
    examples = "\n\n".join(_WORDING.text("example", **_solved(job, q)) for q in chosen)
    return _WORDING.text("examples", examples=examples) if chosen else ""


class Proposer:
    """Its notes are stored as they arrive, so going on neither pays again nor gets other ones."""

    def __init__(self, model: Channel, earlier: Mapping[str, Reply]) -> None:
        self._model, self._earlier = model, earlier

    def note(
        self,
        job: Job,
        scope: str,
        mistakes: Sequence[Result],
        tried: Mapping[str, float],
        seed: object,
    ) -> str:
        """Each `seed` shows it other mistakes. `tried` holds earlier notes with their scores."""
        text = _asking_for_a_note(job, scope, mistakes, tried, seed)
        provider = self._model.provider
        # A small local model may never stop, and a hosted one needs room to reason first.
        generation = Generation(_LOCAL_TOKENS if provider.in_process else _HOSTED_TOKENS)
        reply = self._earlier.get(digest(provider.spec, text, seed))
        reply = reply or self._model.reply(Request((text,), generation=generation), sample=seed)
        note = "" if reply.finish == "refused" else visible_text(find_final_text(reply))
        return note[:_NOTE_CHARACTERS]


def _asking_for_a_note(
    job: Job, scope: str, mistakes: Sequence[Result], tried: Mapping[str, float], seed: object
) -> str:
    shown = sorted(mistakes, key=lambda result: digest(seed, result.question.id))[:_MISTAKES_SHOWN]
    texts = [
        _WORDING.text(
            "mistake",
            reply=visible_text(result.reply.text)[:_REPLY_CHARACTERS] if result.reply else "",
            **_solved(job, result.question),
        )
        for result in shown
    ]
    notes = [_WORDING.text("note", score=f"{s:.0%}", note=note) for note, s in tried.items()]
    return _WORDING.text(
        "propose",
        scope="" if scope == "all" else _WORDING.text("scope", name=scope),
        mistakes=fenced("\n\n".join(texts)),
        tried=_WORDING.text("tried", notes="\n".join(notes)) if notes else "",
    )


def _solved(job: Job, question: Question) -> dict[str, str]:
    options = question.option_lines()
    return {
        "question": question.text,
        "options": options and f"{options}\n",
        "answer": job.benchmark.ideal_reply(question),
    }
