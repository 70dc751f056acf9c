"""A benchmark and a model provider, added from a separate package."""

from pathlib import Path

from crosslens import core
from crosslens.benchmarks import Benchmark, Card
from crosslens.core.files import Row, each_row, read_rows

COLUMNS = ("a", "b", "event", "first")


class WhichFirst(Benchmark):
    """A CSV file has the columns `a`, `b` (two videos), `event` and `first` (a or b)."""

    card = Card(title="Which first", about="Which of two cameras sees an event first.")
    defaults = core.Protocol(frames=16, max_side=448)

    def load(self, data: Path, protocol: core.Protocol) -> list[core.Question]:
        def question(row: Row) -> core.Question:
            # `row.read` names the file, the row and the field if a cell is empty.
            a, b, event, first = (row.read(name, str) for name in COLUMNS)
            left, right = (core.Video(str(data.parent / file)) for file in (a, b))
            return core.Question(
                id=f"{a}: {event}", task="first", kind="choice", group=a,
                text=f"Which camera sees {event} first?",
                views=(core.View("Left", left), core.View("Right", right)),
                options=("Left", "Right"), answer=first.upper(),
            )  # fmt: skip

        return each_row(read_rows(data, required=COLUMNS), question)

    def prompt(
        self, question: core.Question, footage: core.Footage, wording: core.Wording
    ) -> core.Prompt:
        text = f"{question.text}\n{question.option_lines()}\nReply with a letter."
        return core.Prompt((*footage.labelled(), text), generation=core.Generation(max_tokens=64))


class Always:
    """A baseline: `--model always/B` answers B to everything."""

    def __init__(self, name: str, connection: core.Connection) -> None:
        self._letter = name

    def reply(self, request: core.Request) -> core.Reply:
        return core.Reply(self._letter)

    def close(self) -> None: ...
