import json
from random import Random

import pytest

from crosslens.construction import generate, verify
from crosslens.construction.ledger import Ledger
from crosslens.core import InputError
from tests.construction.samples import rows_of, write_rows
from tests.support.jobs import cli


def build(folder, **options):
    families = "temporal=12,counting=4"
    generate("simulated", out=folder, scenes=2, render=False, families=families, **options)


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    build(folder := tmp_path_factory.mktemp("generated"))
    return folder


@pytest.fixture
def folder(generated, tmp_path):
    for file in generated.glob("*.*"):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    return tmp_path


def wrong_letter(row):
    return "AB"[row["answer"] == "A"]


def fix(ledger, id, *fields):
    ledger.keep(id, ledger.revise(ledger.row(id), *fields))


def undo(ledger, name=""):
    if id := ledger.find_undoable([name]):
        ledger.undo(id, name)
    return id


def test_any_decisions_survive_restarts_and_undo_to_the_same_bytes(folder):
    original = (folder / "questions.jsonl").read_bytes()
    rng, ledger, log = Random(0), Ledger(folder), b""
    first = {row["id"]: row["question"] for row in rows_of(folder)}
    states = [{id: (text, None) for id, text in first.items()}]
    for step in range(120):
        id, verb = rng.choice(list(first)[:6]), rng.choice(["accept", "fix", "reject", "undo"])
        text = f"Edit {step}?" if verb == "fix" else states[-1][id][0]
        if verb == "undo":
            assert (undo(ledger) is None) == (len(states) == 1)
            states = states[:-1] or states
        else:
            row = ledger.row(id)
            if verb == "fix":
                fix(ledger, id, text, row["options"], row["answer"])
            else:
                getattr(ledger, verb)(id)
            mark = "rejected" if verb == "reject" else ("fixed", "accepted")[text == first[id]]
            if states[-1][id] != (text, mark):
                states.append(states[-1] | {id: (text, mark)})
        if rng.random() < 0.3:
            ledger = Ledger(folder)
        expected = [(id, *state) for id, state in states[-1].items() if state[1] != "rejected"]
        assert [(r["id"], r["question"], r.get("review")) for r in rows_of(folder)] == expected
        if (folder / "review.jsonl").exists():
            earlier, log = log, (folder / "review.jsonl").read_bytes()
            assert log.startswith(earlier)
    while undo(ledger):
        pass
    assert (folder / "questions.jsonl").read_bytes() == original


def test_a_decision_that_was_cut_off_is_not_in_force(folder):
    rows = rows_of(folder)
    Ledger(folder).accept(rows[1]["id"])
    with (folder / "review.jsonl").open("a") as log:
        log.write('{"id": "temporal-0003", "verdict": "rej')
    Ledger(folder).accept(rows[2]["id"])
    assert (verify(folder).accepted, verify(folder).rejected) == (2, 0)


def test_no_undo_reaches_past_another_persons_decision(folder):
    ledger = Ledger(folder)
    first, second = list(ledger.rows)[:2]
    ledger.accept(first, "Ada")
    ledger.accept(second, "Ada")
    ledger.reject(second, "Bo")
    assert [undo(ledger, name) for name in ("Ada", "Ada", "Bo", "Ada")] == [
        first, None, second, second,
    ]  # fmt: skip


@pytest.mark.parametrize("field", [{"review": "too dark"}, {"review": "accepted"}, {"Review": 3}])
def test_a_review_field_of_the_users_own_is_left_alone(field, tmp_path):
    row = {"id": "q", "question": "Who?", "videos": ["a.mp4"], "answer": "Me"} | field
    write_rows(tmp_path, [row])
    fix(Ledger(tmp_path), "q", "Who?", [], "You")
    assert rows_of(tmp_path) == [row | {"answer": "You", "kind": "open"}]
    assert Ledger(tmp_path).status("q") == "fixed"


def test_edits_by_hand_are_kept_and_void_the_decision(folder):
    ledger = Ledger(folder)
    ids = list(ledger.rows)
    ledger.accept(ids[0])
    ledger.accept(ids[1])
    rows = rows_of(folder)
    rows[0]["question"] = "Edited by hand?"
    write_rows(folder, [rows[0], *rows[2:]])
    ledger.refresh()
    assert (ledger.status(ids[0]), undo(ledger)) == ("open", None)
    ledger.reject(ids[2])
    assert rows_of(folder) == [rows[0], *rows[3:]]


@pytest.mark.parametrize(
    ("text", "options", "answer", "problem"),
    [
        (" ", ["x", "y"], "A", "'question'"),
        ("Who?", ["x", "y"], "C", "not among the options"),
        ("Who?", ["x"], "A", "2 to 26 options"),
        ("Who?", [], "A", "options"),
        ("Who?", ["x", "X."], "A", "say the same"),
        ("Who?", ["x", "y"], "", "no answer"),
    ],
)
def test_a_bad_fix_changes_nothing(folder, text, options, answer, problem):
    rows = rows_of(folder)
    with pytest.raises(InputError, match=problem):
        fix(Ledger(folder), rows[0]["id"], text, options, answer)
    assert rows_of(folder) == rows
    assert not (folder / "review.jsonl").exists()


def test_a_fix_is_stored_as_the_loader_reads_it(folder):
    ledger = Ledger(folder)
    fix(ledger, "temporal-0001", " Who? ", ["A. the cube", "B) the ball"], "the ball")
    fix(ledger, "counting-0001", "How many?", [], "12")
    choice, count = ledger.rows["temporal-0001"], ledger.rows["counting-0001"]
    assert (choice["options"], choice["answer"]) == (["the cube", "the ball"], "B")
    assert (count["answer"], "options" in count) == (12, False)


def test_verify_never_calls_a_persons_word_sound(folder):
    rows = rows_of(folder)
    rows[4]["answer"] = wrong_letter(rows[4])
    rows[5] |= {"answer": wrong_letter(rows[5]), "review": "fixed"}
    write_rows(folder, rows)
    ledger, ids = Ledger(folder), [row["id"] for row in rows]
    ledger.accept(ids[0])
    fix(ledger, ids[1], "In other words?", rows[1]["options"], rows[1]["answer"])
    fix(ledger, ids[2], "Another key?", rows[2]["options"], wrong_letter(rows[2]))
    ledger.reject(ids[3])
    ledger.accept(ids[4])
    result = verify(folder)
    assert (result.total, sum(result.sound.values())) == (15, 11)
    assert (result.accepted, result.rejected, list(result.unsound)) == (1, 1, ids[4:6])
    assert result.fixed[ids[1]] == ""
    assert f"should be {rows[2]['answer']!r}" in result.fixed[ids[2]]
    assert f"{ids[2]} was fixed, and departs" in cli("verify", folder).stdout
    with pytest.raises(InputError, match="review decisions"):
        build(folder)


def test_the_sample_is_a_seeded_tenth_that_rejections_leave_alone(tmp_path):
    rows = [{"id": n, "question": "Who?", "videos": ["a.mp4"], "answer": "Me"} for n in range(95)]
    write_rows(tmp_path, rows)
    ledger = Ledger(tmp_path)
    sample = ledger.sample(0)
    assert len(sample) == 10
    assert sample != ledger.sample(1)
    for id in sample:
        ledger.reject(id)
    assert Ledger(tmp_path).sample(0) == sample


def test_a_review_that_rejected_everything_can_be_undone(folder):
    rows, ledger = rows_of(folder), Ledger(folder)
    for row in rows:
        ledger.reject(row["id"])
    assert undo(Ledger(folder)) == rows[-1]["id"]
    assert rows_of(folder) == rows[-1:]


def test_fields_under_other_names_are_refused_before_a_fix_could_clash_with_them(tmp_path):
    row = {"id": "q", "question": "Who?", "videos": ["a.mp4"], "A": "x", "B": "y", "key": "A"}
    (tmp_path / "questions.jsonl").write_text(json.dumps(row))
    with pytest.raises(InputError, match="line 1, field 'options'"):
        Ledger(tmp_path)
