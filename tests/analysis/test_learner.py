"""The guesser finds a planted shortcut, and nothing where there is none."""

from random import Random

import pytest

import crosslens
from tests.support.jobs import write_rows

CELLS = ["top left", "top right", "bottom left", "bottom right"]
STEPS = ["opens the door", "walks in", "sits down", "orders tea", "pays", "leaves"]


def by_camera(rng, scene):
    camera, options = rng.randrange(4), rng.sample(CELLS, 4)
    return {"options": options, "answer": CELLS[camera], "camera": camera}


def by_scene(rng, scene):
    """It holds within a scene only, so it must not be learnt from the others."""
    options = [f"{cell} of room {scene}" for cell in CELLS]
    return {"options": rng.sample(options, 4), "answer": options[scene % 4]}


def by_common_sense(rng, scene):
    steps = rng.sample(STEPS, 2)
    text = f"In what order? (1) He {steps[0]}. (2) He {steps[1]}."
    options = ["(1), then (2)", "(2), then (1)"]
    key = options[STEPS.index(steps[0]) > STEPS.index(steps[1])]
    return {"question": text, "options": options, "answer": key}


def by_luck(rng, scene):
    return {"options": CELLS, "answer": rng.choice(CELLS), "camera": rng.randrange(4)}


def count_by_camera(rng, scene):
    return {"kind": "count", "answer": 2 + (camera := rng.randrange(4)), "camera": camera}


@pytest.mark.parametrize(
    ("draw", "is_found"),
    [
        (by_camera, True),
        (by_common_sense, True),
        (count_by_camera, True),
        (by_scene, False),
        (by_luck, False),
    ],
)
def test_a_shortcut_is_found_only_if_it_carries_over_to_other_scenes(draw, is_found, tmp_path):
    rng, rows = Random(0), []
    for number in range(240):
        row = {"id": number, "question": "Where is it?", "group": number % 12} | draw(
            rng, number % 12
        )
        name = f"Camera {row.pop('camera', 0)}"
        rows.append(row | {"videos": [{"name": name, "path": f"{number}.mp4"}]})
    write_rows(tmp_path / "questions.jsonl", rows)
    learner = crosslens.audit("custom", data=tmp_path).overall.learner
    assert (learner.n, learner.beats_chance) == (240, is_found)
    assert learner.value > 0.85 if is_found else learner.value < 0.33
