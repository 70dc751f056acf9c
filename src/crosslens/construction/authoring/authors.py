"""The models that `generate` asks. Every reply is stored, so each stage resumes where it ended."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from crosslens.core import (
    Generation,
    Image,
    InputError,
    Model,
    QuestionError,
    Reply,
    Request,
    Wording,
)
from crosslens.core.errors import unknown
from crosslens.core.files import read_templates
from crosslens.core.options import AuthorOptions, JudgeOptions, as_names
from crosslens.core.progress import progress
from crosslens.core.threads import concurrently
from crosslens.engine import (
    RememberingModel,
    budget_of,
    concurrency_of,
    connect,
    judge_urls,
    spent_in,
)
from crosslens.media.store import FrameStore
from crosslens.models import split_spec
from crosslens.scoring.judges import Unusable, until_usable
from crosslens.scoring.readers import json_in

Item = TypeVar("Item")
Value = TypeVar("Value")

PROMPTS = Wording(read_templates(Path(__file__).with_name("prompts.toml")))


def refuse_idle_options(options: AuthorOptions, is_drafting: bool) -> None:
    """Refuse a stage that has no model, and a model that has no stage."""
    describes, rewords = options.get("describe"), options.get("reword")
    if is_drafting and (describes or rewords):
        raise InputError("--describe and --reword are for annotated sources, not for captions.")
    if not (is_drafting or describes or rewords):
        raise InputError("A model has nothing to do here. Add --describe or --reword.")
    if (is_drafting or describes) and not options.get("model"):
        raise InputError("This needs a vision model. Give --model SPEC, such as openai/NAME.")
    if not (options.get("model") or options.get("writer")):
        raise InputError("--reword needs a model. Give --writer SPEC, such as openai/NAME.")
    if "frames" in options and not is_drafting:
        raise InputError("--frames is only for captions. Leave it out.")


class Authors:
    def __init__(self, folder: Path, options: AuthorOptions) -> None:
        self.options = options
        named = (
            ",".join(as_names(options.get("describe"))).lower().replace("both", "objects,moments")
        )
        self.describes = set(named.replace(",", " ").split())
        for name in self.describes - {"objects", "moments"}:
            raise unknown("thing to describe", name, ("objects", "moments", "both"))
        self.looker_spec = options.get("model") or options["writer"]
        self.writer_spec = options.get("writer") or self.looker_spec
        self.tally = Counter[str]()
        """What became of the items of each stage."""
        self.failures: list[str] = []
        self._concurrency = concurrency_of(options)
        self._generation = Generation(max_tokens=options.get("max_tokens", 4096), temperature=0.0)
        for spec in (self.looker_spec, self.writer_spec):
            split_spec(spec)  # a mistyped writer must not wait until the captions are paid for
        if options.get("max_tokens", 1) < 1:
            raise InputError(f"--max-tokens must be at least 1, not {options['max_tokens']}.")

        self.budget, self._stack = budget_of(options, spent_in(folder)), ExitStack()
        urls = as_names(options.get("base_url"))
        elsewhere: JudgeOptions = {"judge_base_url": options.get("writer_base_url", ())}
        writer_urls = judge_urls(self.writer_spec, elsewhere, self.looker_spec, urls)
        self.looker = self.writer = self._opened(self.looker_spec, urls, folder)
        if (self.writer_spec, tuple(writer_urls)) != (self.looker_spec, urls):
            self.writer = self._opened(self.writer_spec, writer_urls, folder)
        self.store = self._stack.enter_context(FrameStore())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def ask(
        self, model: Model, parts: Sequence[str | Image], read: Callable[[str], Value]
    ) -> Value:
        """Raises `Unusable` if `read` raises ValueError for every try."""

        def whole(reply: Reply) -> Value:
            if reply.finish != "stop":
                raise ValueError("it was too long" if reply.finish == "length" else "it refused")
            return read(reply.text)

        return until_usable(model, Request(tuple(parts), generation=self._generation), whole)

    def each(
        self, stage: str, work: Callable[[Item], Value], items: Sequence[Item]
    ) -> list[Value | None]:
        """`work` for all items at once, in their order. None stands for one that is counted as
        unusable or failed. Only a failed one is asked again by a later call."""

        def attempt(at: int) -> tuple[int, Value | QuestionError]:
            try:
                return at, work(items[at])
            except QuestionError as error:
                return at, error

        results: list[Value | None] = [None] * len(items)
        threads = min(self._concurrency, len(items))
        with progress(stage.capitalize(), len(items)) as advance:
            for at, result in concurrently(attempt, range(len(items)), threads):
                if isinstance(result, Unusable):
                    self.tally[f"{stage}: unusable"] += 1
                elif isinstance(result, QuestionError):
                    self.tally[f"{stage}: failed"] += 1
                    self.failures.append(str(result))
                else:
                    self.tally[f"{stage}: done"] += 1
                    results[at] = result
                advance(failed=isinstance(result, QuestionError))
        return results

    def _opened(self, spec: str, urls: Sequence[str], folder: Path) -> Model:
        model = RememberingModel(
            spec, partial(connect, spec, urls, self.options, self.budget), folder
        )
        return self._stack.enter_context(closing(model))


def field_in(reply: str, name: str, shape: type[Value]) -> Value:
    """A field of the reply's JSON object. A list has to hold texts."""
    value: Any = (json_in(reply) or {}).get(name)
    texts = value if isinstance(value, list) else [value]
    if not isinstance(value, shape) or not all(isinstance(text, str) for text in texts):
        kind = "a list of texts" if shape is list else "text"
        raise ValueError(f'it holds no JSON object whose "{name}" is {kind}')
    "".join(texts).encode()  # JSON can spell half a character, which no file can hold
    return value
