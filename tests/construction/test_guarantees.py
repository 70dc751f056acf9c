import math
import os
import re
import subprocess
import sys
from collections import Counter, defaultdict

import pytest

import crosslens
from crosslens.construction import generate, verify
from crosslens.construction.checks import CHECKS
from crosslens.construction.families import FAMILIES
from crosslens.construction.graph import read_graph
from tests.construction.samples import key_text, rows_of


def words(text):
    return set(re.findall(r"\w+", text.lower()))


def likeness(one, other):
    in_place = sum(a == b for a, b in zip(one.split(), other.split(), strict=False))
    return in_place + len(words(one) & words(other))


def blind_accuracy(rows, score):
    """Of always choosing the option with the highest score, with ties shared."""
    hits = 0
    for row in rows:
        scores = [score(row, at, option) for at, option in enumerate(row["options"])]
        hits += (scores[ord(row["answer"]) - 65] == max(scores)) / scores.count(max(scores))
    return hits / len(rows)


def by_family(folder):
    families = defaultdict(list)
    for row in rows_of(folder):
        families[row["task"]].append(row)
    return dict(families)  # so that a test of a family with no questions fails


def test_no_rule_beats_chance_without_the_video(simulated):
    attacked = 0
    for family, rows in by_family(simulated).items():
        keys = Counter(map(key_text, rows))
        if len(rows) < 30:
            continue
        if "options" not in rows[0]:
            assert max(keys.values()) <= len(rows) / 3, family
            continue
        attacks = {
            "first": lambda row, at, option: -at,
            "last": lambda row, at, option: at,
            "longest": lambda row, at, option: len(option),
            "shortest": lambda row, at, option: -len(option),
            "most alike": lambda row, at, option: sum(likeness(option, o) for o in row["options"]),
            "echo": lambda row, at, option: len(words(option) & words(row["question"])),
        }
        chance = sum(1 / len(row["options"]) for row in rows) / len(rows)
        luck = 2.5 * math.sqrt(chance * (1 - chance) / len(rows))
        for name, attack in attacks.items():
            assert blind_accuracy(rows, attack) == pytest.approx(chance, abs=luck), (family, name)
        attacked += 1
    assert attacked >= 3


def test_a_learner_that_is_trained_on_other_scenes_stays_at_chance(simulated):
    found = crosslens.audit("custom", data=simulated)
    assert found.overall.learner.n > 300
    assert found.overall.learner.value < found.overall.chance + 0.03


@pytest.mark.parametrize("benchmark", ["simulated", "meva"])
def test_every_option_of_a_temporal_question_happens_in_its_footage(benchmark, request):
    for row in by_family(request.getfixturevalue(benchmark))["temporal"]:
        shown = {(moment["option"], moment["text"]) for moment in row["provenance"]["evidence"]}
        for letter, option in zip("ABCD", row["options"], strict=False):
            assert (letter, option.lower().partition(" in camera")[0]) in shown


def test_a_summary_is_a_short_story_of_all_that_its_footage_shows(simulated):
    graph = read_graph(simulated)
    for row in by_family(simulated)["summarization"]:
        start, end = row["videos"][0]["start"], row["videos"][0]["end"]
        cameras, scene = {video["name"] for video in row["videos"]}, graph[row["group"]]
        labels = {entity.id: entity.label for entity in scene.entities}
        for event in scene.events:
            if start < event.end and event.start < end and cameras & set(event.cameras):
                assert f"{labels[event.actor]} {event.action}" in row["answer"]
        assert row["answer"].startswith("First, ") and len(row["answer"].split()) <= 60


def test_the_simulated_world_gives_every_family_and_all_of_it_verifies(simulated):
    result = verify(simulated)
    assert result.unsound == {}
    assert set(result.sound) == set(FAMILIES)


def test_every_form_has_a_check():
    forms = {f"{name.removesuffix('_open')}.{form}" for name in FAMILIES for form in FAMILIES[name]}
    assert forms == set(CHECKS) - {"prediction.action"}  # which only 0.1.0 generated


@pytest.mark.parametrize(("seed", "cameras"), [(1, 1), (2, 2), (3, 3), (4, 7)])
def test_other_worlds_verify(seed, cameras, tmp_path):
    generate(
        "simulated", out=tmp_path, seed=seed, cameras=cameras, scenes=2, per_family=12, render=False
    )
    verified = verify(tmp_path)
    assert verified.sound and verified.unsound == {}


def test_all_three_kinds_of_distractor_are_used(simulated):
    kinds = {kind for row in rows_of(simulated) for kind in row["provenance"]["distractors"]}
    assert {"spatial", "temporal", "existential"} <= kinds


def test_options_never_say_first_or_last_time(meva):
    rows = by_family(meva)
    assert any("for the last time" in row["question"] for row in rows["temporal"])
    texts = [option for row in rows["temporal"] for option in row["options"]]
    texts += [row["question"] for row in rows["event_ordering"]]
    assert not [text for text in texts if re.search("for the (first|last) time", text)]


def test_a_seed_gives_the_same_bytes_in_any_process(tmp_path):
    def files(name, seed, hash_seed):
        options = "--scenes", "1", "--cameras", "2", "--per-family", "8", "--seed", seed
        command = sys.executable, "-m", "crosslens", "generate", "simulated", *options
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        subprocess.run([*command, "--out", tmp_path / name], env=environment, check=True)
        found = (path for path in (tmp_path / name).rglob("*") if path.is_file())
        return {path.relative_to(tmp_path / name): path.read_bytes() for path in found}

    first = files("one", "5", "1")
    assert len(first) == 6
    assert files("deeper/two", "5", "2") == first


def test_a_split_keeps_each_scene_on_one_side(tmp_path):
    generate("simulated", out=tmp_path, scenes=4, test_share=0.25, families="spatial", render=False)
    sides = {(row["group"], row["split"]) for row in rows_of(tmp_path)}
    assert Counter(split for _, split in sides) == {"train": 3, "test": 1}
