import json
import random
from dataclasses import replace

import pytest

import crosslens
from crosslens.analysis.chance import chance, chance_of
from crosslens.benchmarks import mean_of, pooled
from crosslens.core import Question
from tests.support.jobs import cli, write_rows


def audited(tmp_path, rows):
    rows = [
        {"id": f"q{n}", "videos": [f"{n}.mp4"], "question": "?"} | r for n, r in enumerate(rows)
    ]
    return crosslens.audit("custom", data=write_rows(tmp_path / "questions.jsonl", rows))


def test_always_c_scores_65_percent_on_meva_ordering(shared, tmp_path):
    rows = [
        {
            "task": row["task_type"],
            "videos": [path for n in range(1, 14) if (path := row[f"video_{n}"])],
            "question": row["question"],
            "options": [option[3:] for option in row["options"]],
            "answer": row["answer"],
        }
        for row in json.loads((shared / "crossview/meva_questions_converted.json").read_text())
    ]
    ordering = audited(tmp_path, rows).tasks["CrossView-MEVA-Event-Ordering"]
    best = ordering.best_fixed
    assert (ordering.n, ordering.chance, best.answer, best.beats_chance) == (297, 0.25, "C", True)
    assert round(100 * best.value) == 65


def test_egocross_has_three_twins_and_needs_no_key(shared):
    audit = crosslens.audit("egocross", data=shared / "egocross")
    assert [found.id for found in audit.twin_options] == ["737", "835", "935"]
    assert audit.withheld == 957 and audit.overall.best_fixed is None


def test_each_planted_shortcut_is_found_in_its_task_alone(tmp_path):
    draw = random.Random(0)
    right_first = {
        "long": ["a very long and careful answer", "dog", "cat", "hen"],
        "central": ["red big car", "red big bus", "red wee car", "tan big car"],
        "middle": ["14", "12", "19"],
        "fair": ["cow", "dog", "cat", "hen"],
    }
    rows = []
    for task, options in list(right_first.items()) * 60:
        shuffled = draw.sample(options, len(options))
        rows.append(
            {"task": task, "options": shuffled, "answer": "ABCD"[shuffled.index(options[0])]}
        )
    tasks = audited(tmp_path, rows).tasks
    found = {
        (task, rule)
        for task in tasks
        for rule in ("best_fixed", "longest", "most_alike")
        if getattr(tasks[task], rule).beats_chance
    }
    assert found == {("long", "longest"), ("central", "most_alike"), ("middle", "most_alike")}
    assert tasks["long"].longest.value == 1 and tasks["fair"].longest.value == 0.25


def test_duplicates_are_told_from_the_same_words_on_other_footage(tmp_path):
    ask = {"videos": ["a.mp4"], "question": "Who leaves?", "options": ["Ann", "Bo"], "answer": "A"}
    other = ask | {"question": "Who stays?"}
    rows = [
        ask,
        ask | {"question": "who  leaves?", "options": ["Bo", "Ann"], "answer": "B"},
        ask | {"videos": ["b.mp4"]},
        ask | {"videos": [{"path": "a.mp4", "start": 5}]},
        other,
        other | {"answer": "B"},
        ask | {"options": ["Ann", "Bo", "ann."]},
    ]
    audit = audited(tmp_path, rows)
    found = [(same.ids, same.keys_disagree) for same in audit.duplicates]
    assert found == [(["q0", "q1"], False), (["q4", "q5"], True)]
    assert audit.overall.duplicates == 2
    done = cli("audit", "custom", "--data", tmp_path / "questions.jsonl")
    assert done.returncode == 0
    assert "q6 (A, C)" in done.stdout and "keys disagree: q4 = q5" in done.stdout


def test_chance_by_kind():
    def of(kind, options=0, answer=None):
        return Question(
            id=kind, task="", kind=kind, text="", options=("x",) * options, answer=answer
        )

    listed = [of("choice", 5), of("multi", 4), of("order", answer=[2, 3, 1]), of("count")]
    assert list(map(chance, listed)) == [1 / 5, 1 / 15, 1 / 6, None]
    by_id = {question.id: question for question in listed}
    mean = mean_of("", [pooled("", listed[:2]), pooled("", listed[2:3])])
    assert chance_of(mean, by_id) == pytest.approx(((1 / 5 + 1 / 15) / 2 + 1 / 6) / 2)
    assert chance_of(pooled("", listed), by_id) is None
    sampled = by_id | {"choice": replace(listed[0], stands_for=3)}
    assert chance_of(pooled("", listed[:2]), sampled) == pytest.approx((3 / 5 + 1 / 15) / 4)
