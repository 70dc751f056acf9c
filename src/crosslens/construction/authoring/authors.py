"""The models that `generate` asks. Every reply is stored, so each stage resumes where it ended."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self, TypeVar

from crosslens.core import (
    Generation,
    Image,
    InputError,
    QuestionError,
    Reply,
    Request,
    Wording,
)
from crosslens.core.errors import unknown
from crosslens.core.files import read_templates
from crosslens.core.options import AuthorOptions, ServerOptions
from crosslens.core.progress import progress
from crosslens.core.threads import concurrently
from crosslens.media.store import FrameStore
from crosslens.models import (
    Channel,
    Gateway,
    find_provider,
    locate_helper,
    merge_calls,
    open_calls,
    read_format_1,
)
from crosslens.scoring.cut_off import find_final_text
from crosslens.scoring.judges import Unusable, until_usable
from crosslens.scoring.readers import json_in

Item = TypeVar("Item")
Value = TypeVar("Value")

PROMPTS = Wording(read_templates(Path(__file__).with_name("prompts.toml")))


def refuse_idle_options(options: AuthorOptions, is_drafting: bool) -> None:
    """Refuse a stage that has no model, and a model that has no stage."""
    describes, rewords = options.describe, options.reword
    if is_drafting and (describes or rewords):
        raise InputError("--describe and --reword are for annotated sources, not for captions.")
    if not (is_drafting or describes or rewords):
        raise InputError("A model has nothing to do here. Add --describe or --reword.")
    if (is_drafting or describes) and not options.model:
        raise InputError("This needs a vision model. Give --model SPEC, such as openai/NAME.")
    if not (options.model or options.writer):
        raise InputError("--reword needs a model. Give --writer SPEC, such as openai/NAME.")


class Authors:
    def __init__(self, folder: Path, options: AuthorOptions) -> None:
        self.options = options
        named = ",".join(options.describe).lower().replace("both", "objects,moments")
        self.describes = set(named.replace(",", " ").split())
        for name in self.describes - {"objects", "moments"}:
            raise unknown("thing to describe", name, ("objects", "moments", "both"))
        self.looker_spec = options.model or str(options.writer)
        self.writer_spec = options.writer or self.looker_spec
        self.tally = Counter[str]()
        """What became of the items of each stage."""
        self.failures: list[str] = []
        self._generation = Generation(max_tokens=options.max_tokens, temperature=0.0)
        looker = writer = find_provider(self.looker_spec, options)
        if self.writer_spec != self.looker_spec or options.writer_base_url:
            own = ServerOptions(base_url=options.writer_base_url)
            writer = find_provider(self.writer_spec, locate_helper(self.writer_spec, own, looker))
        journal = open_calls(folder)
        stored = [*read_format_1(folder), *merge_calls(journal)]
        self.gateway = gateway = Gateway(options, stored)
        gateway.recall(stored)
        for provider in (looker, writer):
            provider.confirm_all()  # stored replies count only for the same weights
        self._stack = ExitStack()
        self._stack.enter_context(gateway.recording(journal))
        self.looker = self._stack.enter_context(gateway.open(looker, "helper"))
        self.writer = self._stack.enter_context(gateway.open(writer, "helper"))
        self.store = self._stack.enter_context(FrameStore())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def ask(
        self, model: Channel, parts: Sequence[str | Image], read: Callable[[str], Value]
    ) -> Value:
        """Raises `Unusable` if `read` raises ValueError for every try."""

        def whole(reply: Reply) -> Value:
            if reply.finish != "stop":
                raise ValueError("it was too long" if reply.finish == "length" else "it refused")
            return read(find_final_text(reply))

        return until_usable(model.reply, Request(tuple(parts), generation=self._generation), whole)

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
        threads = min(self.looker.concurrency, len(items))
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


def field_in(reply: str, name: str, shape: type[Value]) -> Value:
    """A field of the reply's JSON object. A list has to hold texts."""
    value: Any = (json_in(reply) or {}).get(name)
    texts = value if isinstance(value, list) else [value]
    if not isinstance(value, shape) or not all(isinstance(text, str) for text in texts):
        kind = "a list of texts" if shape is list else "text"
        raise ValueError(f'it holds no JSON object whose "{name}" is {kind}')
    "".join(texts).encode()  # JSON can spell half a character, which no file can hold
    return value
