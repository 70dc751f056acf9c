"""A user's question file as rows and as questions, for the commands that change such a file."""

from pathlib import Path

from crosslens.benchmarks.table.declaration import Layout
from crosslens.benchmarks.table.questions import build_questions
from crosslens.benchmarks.table.records import read_records
from crosslens.core import Question
from crosslens.core.files import Row

_INFERRED = Layout()


def question_rows(path: Path) -> list[Row]:
    return read_records(_INFERRED, path.parent, [path])


def questions_of(rows: list[Row], folder: Path) -> list[Question]:
    """Return the questions for the rows of a file in `folder`."""
    return build_questions(rows, folder, _INFERRED)
