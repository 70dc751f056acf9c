"""What a report concludes: its first screen, means over seeds, curves and the paper's table."""

import random
import re
import shutil
import subprocess
from contextlib import suppress
from dataclasses import replace
from itertools import product
from statistics import fmean, stdev

import pytest

import crosslens
from crosslens.benchmarks.custom import Custom
from crosslens.reporting.report.headline import format_p
from tests.support.jobs import cli, id_in, read_rows, write_rows
from tests.support.reports import asked, imported, opening, piece, table, write_quiz
from tests.support.server import Server, error
from tests.support.videos import write_video


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


@pytest.fixture
def quiz(tmp_path):
    return write_quiz(tmp_path / "quiz.jsonl", 112, task=lambda n: "far" if n % 4 else "near")


def scoring(quiz, name, right, **options):
    """A run of the quiz that has just the questions with these numbers right."""
    replies = {row["id"]: "BA"[int(row["id"][1:]) in right] for row in read_rows(quiz)}
    return imported(
        quiz, quiz.with_name(f"{quiz.stem}-{name}"), replies, name.split("@")[0], **options
    )


def test_the_headline_agrees_with_compare(quiz, site):
    rng, seen = random.Random(0), set()
    base = scoring(quiz, "base", range(56))
    for changed in (0, 3, -9, 7, 30):
        right = {*range(56)} ^ {
            *rng.sample(range(56, 112) if changed > 0 else range(56), abs(changed))
        }
        run = scoring(quiz, f"new@{changed}", right)
        headline = crosslens.report([base, run], out=site).headline
        found = crosslens.compare(base, run)[0].main
        names = "new is {}better than base" if changed > 0 else "base is {}better than new"
        kind = "" if found.is_significant else "probably " if found.p < 0.05 else None
        assert ("no clear difference" if kind is None else names.format(kind)) in headline
        assert format_p(found.p) in opening(site)
        assert not changed or f"{abs(100 * found.value):.1f} points" in opening(site)
        seen.add(kind)
    assert seen == {"", "probably ", None}


def test_a_p_value_is_never_rounded_across_its_level():
    assert list(map(format_p, (0.0496, 0.0512, 0.0012, 0.5))) == [
        "p = 0.0496", "p = 0.051", "p = 0.001", "p = 0.50",
    ]  # fmt: skip


def test_the_papers_table_marks_the_best_and_what_cannot_be_told_from_it(quiz, site):
    runs = [
        scoring(quiz, "poor", range(30), frames=8),
        scoring(quiz, "best", range(80), frames=16),
        scoring(quiz, "near", range(2, 80)),
        scoring(quiz, "lucky", range(112), limit=4),
    ]
    headline = crosslens.report(runs, out=site).headline
    assert headline == "best leads overall with 71.4, clearly ahead of poor."
    rows = table(site, "models")
    marks = [rows[name]["quiz (overall) mark"] for name in ("poor", "best", "near")]
    assert marks == ["", "best", "cannot be told from the best"] and rows["poor"]["Frames"] == "8"
    assert float(rows["poor"]["Average"]) == pytest.approx(50 * (8 / 28 + 22 / 84), abs=0.01)
    latex = (site / "tables/models.tex").read_text()
    assert r"\textbf{71.4}" in latex and r"69.6$^\dagger$" in latex and r"\textbf{100" not in latex
    assert "as a careful person would" in latex


def test_models_are_averaged_over_benchmarks(quiz, site):
    doors = write_quiz(quiz.with_name("doors.jsonl"), 50, question="Which door?")
    runs = [scoring(quiz, "a", range(28)), scoring(quiz, "b", range(84))]
    runs += [scoring(doors, "a", range(25)), scoring(doors, "b", range(20))]
    headline = crosslens.report(runs, out=site).headline
    assert headline == "b is better than a by 20.0 points on the average of 2 benchmarks."
    assert "b is clearly ahead on quiz (+50.0)." in opening(site)
    rows = table(site, "models")
    assert [(rows[n]["Average"], rows[n]["Average mark"]) for n in "ab"] == [
        ("37.5", ""),
        ("57.5", "best"),
    ]


def test_seeds_become_a_mean_with_its_spread(quiz, site):
    runs = [scoring(quiz, f"m@{seed}", range(60), limit=30, seed=seed) for seed in range(3)]
    other = scoring(quiz, "m@other", range(60), limit=30, seed=7, frames=2)
    values = [100 * crosslens.score(run).scores["overall"].value for run in runs]
    crosslens.report([*runs, other], out=site)
    row = table(site, "scores")["m"]
    assert float(row["overall"]) == pytest.approx(fmean(values), abs=0.01)
    assert float(row["overall sd"]) == pytest.approx(stdev(values), abs=0.01) != 0
    asked_once = {id for run in runs for id in crosslens.dataframe(run).id}
    assert (row["Model note"], int(row["overall n"])) == (
        "mean of 3 seeds, a subset",
        len(asked_once),
    )
    assert len(table(site, "outcomes")) == 4


def test_runs_at_training_steps_make_a_curve(quiz, site, tmp_path):
    def model(request):
        return "BA"[int(id_in(request)[1:]) < step]

    for step in (0, 28, 112):
        out = tmp_path / f"runs/{step}"
        crosslens.run(
            "custom", data=quiz, model=model, out=out, blind=True, revision=f"step-{step}"
        )
    crosslens.report(tmp_path / "runs", out=site)
    rows = table(site, "against-training-step").values()
    assert [(float(row["training step"]), float(row["overall"])) for row in rows] == [
        (0, 0),
        (28, 25),
        (112, 100),
    ]
    assert (site / "charts/against-training-step.svg").read_text().count('stroke-width="2"') == 2


def test_runs_with_one_corrected_key_are_paired_on_the_rest(quiz, site):
    before = scoring(quiz, "before", range(50))
    rows = read_rows(quiz)
    write_rows(quiz, [rows[0] | {"answer": "B"}, *rows[1:]])
    crosslens.report([before, scoring(quiz, "after", range(50))], out=site)
    assert table(site, "differences")["after"]["Model note"] == "paired on 111"
    assert "1 question has another answer key (q0)" in opening(site)
    assert [each["asked"]["key"] for each in piece(site, "replies-0")[0]["answers"]] == ["A", "B"]

    write_rows(quiz, [row | {"answer": "C"} for row in rows])
    crosslens.report([before, scoring(quiz, "other", ())], out=site)
    assert "Of the 112 ids that they share, 112 questions have another answer key" in opening(site)


def test_a_judge_that_always_fails_gives_its_reason(site, tmp_path):
    quiz = write_quiz(tmp_path / "q.jsonl", 2, options=[], kind="open", answer="a van")
    with Server(lambda _: error(400, "The judge is too shy.")) as server:
        judge = {"judge": "openai/j", "judge_base_url": server.url}
        run = imported(quiz, tmp_path / "run", {"q0": "a car", "q1": "a bus"}, **judge)
    crosslens.report(run, out=site)
    assert "2 are unjudged" in opening(site) and "too shy" in opening(site)


def test_a_run_under_way_shows_its_score_so_far(quiz, site, tmp_path):
    def model(request):
        if len(seen := [*tmp_path.glob("run/replies/*")]) and seen[0].read_text().count("\n") == 8:
            written.append(crosslens.report(tmp_path / "run", out=site))
        return "A"

    written = []
    crosslens.run("custom", data=quiz, model=model, out=tmp_path / "run", blind=True, concurrency=1)
    assert written[0].headline.endswith("scores 100.0 overall so far, after 8 of 112 questions.")
    assert "104 of 112 questions are not yet asked" in opening(site) and "failed" not in opening(
        site
    )


def test_an_early_stop_is_told_with_its_finding(site, tmp_path):
    quiz = write_quiz(tmp_path / "quiz.jsonl", 400)
    base = asked(quiz, tmp_path / "base", lambda _: "B", "openai/old", blind=True)
    run = asked(quiz, tmp_path / "run", lambda _: "A", "openai/new", blind=True, against=base)
    assert crosslens.report([base, run], out=site).headline.startswith("new (blind) is better")
    main = crosslens.compare(base, run)[0].main
    assert main.is_significant and main.p_holm == main.p
    asked_for = crosslens.score(run).early_stop.questions
    assert f"after {asked_for} of 400 questions, when its overall was clearly better" in opening(
        site
    )


def test_one_failed_question_keeps_no_run_from_the_lead(quiz, site):
    rows = read_rows(quiz)
    nearly = imported(quiz, quiz.with_name("a"), {row["id"]: "A" for row in rows[1:]}, "nearly")
    half = imported(quiz, quiz.with_name("b"), {row["id"]: "A" for row in rows[56:]}, "half")
    headline = crosslens.report([scoring(quiz, "poor", range(9)), nearly, half], out=site).headline
    assert headline == "nearly is clearly the best overall, with 99.1 to 100.0."
    assert "1 with no complete score is not ranked" in opening(site)


def test_a_benchmarks_own_faulty_row_leaves_no_run_called_incomplete(quiz, site, monkeypatch):
    load = Custom.load

    def with_fault(*given):
        first, *rest = load(*given)
        return [replace(first, fault="Its key is no option."), *rest]

    monkeypatch.setattr(Custom, "load", with_fault)
    crosslens.report([scoring(quiz, "a", range(56)), scoring(quiz, "b", range(28))], out=site)

    written = (site / "tables/models.md").read_text()
    assert "incomplete" not in written and "A range" not in written and "are faulty" in written
    assert "Its key is no option" in opening(site)


def test_a_prompt_file_that_differs_is_a_difference_in_protocol(quiz, site, tmp_path):
    prompt = tmp_path / "prompt.txt"

    def method(question, context):
        return context.ask(prompt.read_text()).text

    for name in "AB":
        prompt.write_text(name)
        options = {"model": lambda request: request.text, "revision": "x", "blind": True}
        crosslens.run("custom", data=quiz, method=method, out=tmp_path / name, **options)

    (found,) = crosslens.compare(tmp_path / "A", tmp_path / "B")
    crosslens.report([tmp_path / "A", tmp_path / "B"], out=site)

    assert list(found.protocol) == ["file prompt.txt"]
    assert "differ in protocol: file prompt.txt" in opening(site)


def test_a_lead_on_other_questions_is_not_called_better(quiz, site):
    runs = [scoring(quiz, "a", (), tasks="near"), scoring(quiz, "b", range(112), tasks="far")]
    headline = crosslens.report(runs, out=site).headline
    assert headline == "b scores 100.0 points higher than a overall, but on different questions."


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_runs_gives_a_headline_with_no_negative_lead(seed, tmp_path):
    rng, runs = random.Random(seed), []
    quizzes = [
        write_quiz(tmp_path / f"{name}.jsonl", 40, question=name, task=lambda n: f"t{n % 3}")
        for name in ("doors", "gates")[: rng.randint(1, 2)]
    ]
    for quiz, model in product(quizzes, rng.choices("abc", k=rng.randint(1, 4))):
        skill, answered = rng.random(), rng.choice([1, 1, 1, 0.98, 0.5])
        ids = [f"q{n}" for n in range(40) if n < 3 or rng.random() < answered]
        replies = {id: "BA"[rng.random() < skill] for id in ids}
        options = rng.choice([{}, {}, {"frames": 2}, {"tasks": "t0"}, {"tasks": "t1"}])
        options = rng.choice([options, {"limit": rng.choice([1, 20]), "seed": len(runs)}])
        with suppress(crosslens.InputError):  # a sample may hold no question with a reply
            runs.append(imported(quiz, tmp_path / f"r{len(runs)}", replies, model, **options))
    headline = crosslens.report(runs, out=tmp_path / "site").headline
    assert headline in opening(tmp_path / "site") and not re.search(r" -\d|nan", headline)


def test_runs_on_other_footage_are_paired_only_as_compare_pairs_them(site, tmp_path):
    quiz = write_quiz(tmp_path / "quiz.jsonl", 40)
    runs = []
    for name, frames, wrong in (("best", 3, 20), ("near", 3, 28), ("recut", 4, 28)):
        write_video(tmp_path / "a.mp4", frames)

        def model(request, wrong=wrong):
            return "AB"[int(re.search(r"q(\d+)", request.text)[1]) < wrong]

        runs.append(tmp_path / name)
        crosslens.run("custom", data=quiz, model=model, revision=name, frames=1, out=runs[-1])

    crosslens.report(runs, out=site)

    paired, unpaired = (each.main for each in crosslens.compare(runs))
    assert [len(each.disputed) for each in crosslens.compare(runs)] == [0, 40]
    assert paired.value == unpaired.value and paired.p < 0.01 < 0.05 < unpaired.p
    said = opening(site)
    assert "cannot be told from model (recut)" in said and "clearly beats is model (near)" in said
    assert "40 questions have other text, options or videos" in said and "unpaired" in said


SWEEP = """
[models.base]
model = "py/models.py:base"
[models.ours]
model = "py/models.py:ours"
[benchmarks.one]
benchmark = "custom"
data = "quiz.jsonl"
[benchmarks.two]
benchmark = "custom"
data = "quiz.jsonl"
[sweep]
frames = [1, 2]
"""
SWEPT_MODELS = """
def answer(request, right):
    return "BA"[int(request.text.split("Item q")[1].split(":")[0]) < right]

def base(request): return answer(request, 10)
def ours(request): return answer(request, 10 if len(request.frames) == 1 else 30)
"""


def test_a_sweep_sets_models_against_each_other_at_equal_settings(tmp_path):
    write_quiz(tmp_path / "quiz.jsonl", 40)
    write_video(tmp_path / "a.mp4", 4)
    (tmp_path / "models.py").write_text(SWEPT_MODELS)
    (tmp_path / "paper.toml").write_text(SWEEP)
    crosslens.suite(tmp_path / "paper.toml", out=(home := tmp_path / "runs"))

    verdict = (
        r"Against base at equal settings, ours is not clearly different at frames 1 \(\+0.0, .*\); "
        r"and clearly ahead at frames 2 \(\+50.0, from \+\d"
    )
    for page in ("index.html", "scores-one.html"):
        assert re.search(verdict, opening(home / "report", page))
    printed = cli("compare", home).stdout
    assert printed.count("+50.0*") == 2 and printed.count("overall") == 4
    *_, last = crosslens.compare(home)
    assert last.main.p_holm == 4 * last.main.p and last.main in last.differences
    assert (home / "report/tables/models.tex").read_text().count("differ in protocol") == 1
    assert [(each.before, each.after) for each in crosslens.compare(home)] == [
        (str(home / name / first), str(home / name / second))
        for name in ("one", "two")
        for first, second in (
            ("base,frames=1", "ours,frames=1"),
            ("base,frames=2", "ours,frames=2"),
        )
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex on PATH")
def test_every_table_compiles_with_its_names_as_text(site, tmp_path):
    name = r"[a]_b & 50% #1 $x^2$ ~{c} \relax <d|e>*"
    quiz = write_quiz(tmp_path / "quiz.jsonl", 24, task=lambda n: f"*{n % 12}/a_b (c)")
    replies = {f"q{n}": "A" for n in range(24)}
    runs = [imported(quiz, tmp_path / "x", replies, name), scoring(quiz, "base", range(9))]
    crosslens.report(runs, out=site)
    tables = [rf"\input{{{path}}}\clearpage" for path in site.glob("tables/*.tex")]
    head = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n".join([head, *tables, r"\end{document}"]))

    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")

    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout[-2000:]
    assert f"({len(tables)} pages" in done.stdout and len(tables) > 4
