import copy
import json
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from crosslens.construction import verify
from crosslens.construction.claims import Claim
from crosslens.construction.evidence import UnsoundError
from crosslens.construction.graph import read_graph
from crosslens.construction.rows import reworded, videos, visible
from crosslens.construction.verification import check_row
from crosslens.core import InputError
from crosslens.core.files import parse_as
from tests.construction.samples import key_text, rows_of, write_rows


@pytest.fixture(scope="module")
def graph(simulated):
    return read_graph(simulated)


@pytest.fixture
def rows(simulated):
    """Three of each form, closed and open."""
    seen = Counter()
    return [
        row
        for row in rows_of(simulated)
        if not seen.update([kind := (row["task"], row["tags"]["form"])]) and seen[kind] <= 3
    ]


def retold(row, graph):
    """A row whose visible fields follow its edited claim, as a careful forger would leave it."""
    claim = parse_as(Claim, row["provenance"]["claim"], "claim")
    key = ord(row["answer"]) - 65 if "options" in row else 0
    return row | visible(claim, key) | {"videos": videos(graph[row["group"]], claim)}


def other_key(row):
    if "options" in row:
        return {"answer": "B" if row["answer"] == "A" else "A"}
    return {"answer": row["answer"] + (1 if row["kind"] == "count" else " not")}


TAMPERINGS = {
    "key": other_key,
    "question": lambda row: {"question": "Not so: " + row["question"]},
    "options swapped": lambda row: {"options": row.get("options", ["x", "y"])[::-1]},
    "option repeated": lambda row: {
        "options": [*row.get("options", "x")[:-1], key_text(row)][::-1]
    },
    "video dropped": lambda row: {"videos": row["videos"][1:]},
    "video moved": lambda row: {"videos": [video | {"offset": 3} for video in row["videos"]]},
    "evidence": lambda row: {"provenance": row["provenance"] | {"evidence": [{"start": 0}]}},
    "provenance": lambda row: {"provenance": None},
    "group": lambda row: {"group": "elsewhere"},
}


@pytest.mark.parametrize("tamper", TAMPERINGS.values(), ids=TAMPERINGS)
def test_any_change_to_what_a_model_sees_is_caught(tamper, rows, graph):
    for row in rows:
        check_row(row, graph)
        with pytest.raises(UnsoundError):
            check_row(row | tamper(row), graph)


def test_a_wrong_key_is_caught_though_the_provenance_agrees_with_it(rows, graph):
    for row in rows:
        answers = row["provenance"]["claim"]["answers"]
        if "options" in row:
            answers.append(answers.pop(0))
        elif row["kind"] == "description":
            answers[0]["entries"].pop()
        elif isinstance(answers[0], dict):
            answers[0]["action"] = "sings"
        else:
            answers[0] += answers[0] or 1
        with pytest.raises(UnsoundError):
            check_row(retold(row, graph), graph)


def test_a_question_turned_round_is_caught(rows, graph):
    turned = [row for row in rows if row["tags"]["form"] == "temporal.after"]
    assert turned
    for row in turned:
        row["provenance"]["claim"]["form"] = "temporal.before"
        with pytest.raises(UnsoundError):
            check_row(retold(row, graph), graph)


def planted(row, graph):
    """A copy of the graph to plant an error in, with the row's key and anchor."""
    scene = copy.deepcopy(graph[row["group"]])
    events = {event.id: event for event in scene.events}
    return scene, *(events[name] for name in row["provenance"]["events"][:2])


def test_errors_planted_in_the_graph_are_caught(rows, graph):
    row = next(row for row in rows if row["tags"]["form"] == "temporal.during")

    scene, key, anchor = planted(row, graph)
    key.cameras += anchor.cameras
    with pytest.raises(UnsoundError, match="one camera is enough"):
        check_row(row, {scene.id: scene})

    scene, key, anchor = planted(row, graph)
    scene.events.append(copy.copy(anchor))
    with pytest.raises(UnsoundError, match=r"fits several|too close"):
        check_row(row, {scene.id: scene})

    scene, key, anchor = planted(row, graph)
    wrong = row["provenance"]["claim"]["answers"][row["answer"] == "A"]
    actor = next(entity.id for entity in scene.entities if entity.label == wrong["subject"])
    twin = copy.copy(key)
    twin.actor, twin.action = actor, wrong["action"]
    scene.events = [e for e in scene.events if (e.actor, e.action) != (actor, twin.action)] + [twin]
    with pytest.raises(UnsoundError, match="2 of its answers are true"):
        check_row(row, {scene.id: scene})


def test_a_reworded_question_keeps_its_key_checked_and_its_words_fixed(rows, graph):
    row = next(row for row in rows if "options" in row)
    new = reworded(row, "In other words?", [f"{text}!" for text in row["options"]], by="a model")
    check_row(new, graph)
    for change in other_key(row), {"question": "Other words?"}, {"options": new["options"][::-1]}:
        with pytest.raises(UnsoundError):
            check_row(new | change, graph)


def test_the_command_names_the_unsound_question_and_exits_with_1(simulated, rows, tmp_path):
    shutil.copytree(simulated, tmp_path, dirs_exist_ok=True)
    write_rows(tmp_path, [rows[0] | other_key(rows[0]), *rows[1:]])
    command = [sys.executable, "-m", "crosslens", "verify", tmp_path, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert list(json.loads(done.stdout)["unsound"]) == [rows[0]["id"]]


def test_a_graph_of_another_format_is_refused(tmp_path):
    (tmp_path / "scenes.jsonl").write_text('{"format": 2}\n')
    with pytest.raises(InputError, match="line 1 is not a scene in format 1"):
        verify(tmp_path)
