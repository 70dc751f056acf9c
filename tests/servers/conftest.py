import pytest

from tests.servers.programs import HOME
from tests.support.jobs import write_rows

collect_ignore_glob = [] if HOME else ["test_*.py"]  # `make test-servers` installs and names them

_CLIPS = "/usr/share/doc/opencv-doc/examples/data"


@pytest.fixture
def footage(tmp_path):
    """Three questions on each of two real clips: people on a campus, and a cartoon."""
    rows = [
        {
            "id": f"{clip}-{number}",
            "videos": [f"{_CLIPS}/{clip}.avi"],
            "question": text,
            "options": ["yes", "no"],
            "answer": answer,
        }
        for clip, answers in (("vtest", "ABB"), ("Megamind", "BAB"))
        for number, (text, answer) in enumerate(
            zip(["Is it outdoors?", "Is it a cartoon?", "Is it snowing?"], answers, strict=True)
        )
    ]
    return write_rows(tmp_path / "questions.jsonl", rows)
