"""A user's question file as rows and as questions, for the commands that change such a file."""

from pathlib import Path

from crosslens.benchmarks.table.declaration import Layout
from crosslens.benchmarks.table.questions import build_questions
from crosslens.benchmarks.table.records import find_files, read_records
from crosslens.core import Question
from crosslens.core.files import Row

_INFERRED = Layout()


def question_file(data: Path) -> Path:
    """Return `data` itself, or the question file in that folder."""
    return find_files(data, [_INFERRED])[2][0]


def question_rows(path: Path) -> list[Row]:
    return read_records(_INFERRED, path.parent, [path])


def read_questions(path: Path) -> list[Question]:
    return questions_of(question_rows(path), path.parent.absolute())


def questions_of(rows: list[Row], folder: Path) -> list[Question]:
    """Return the questions for the rows of a file in `folder`."""
    return build_questions(rows, folder, _INFERRED)
