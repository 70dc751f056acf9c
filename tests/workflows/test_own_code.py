"""A project with its own model, method and judge, as it is edited, moved and run again."""

import importlib
import shutil
import sys
from contextlib import chdir
from functools import partial
from types import SimpleNamespace

import pytest

import crosslens
from crosslens.analysis.chance import chance
from crosslens.core.code import load_code
from tests.support.jobs import read_rows, write_questions, write_rows

MODEL = """
def answer(request): return "A"
def judge(request): return '{"correct": true}'
"""
METHOD = """
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from string import Template

HERE = Path(__file__).parent
EARLY = Template((HERE / "early.txt").read_text())

def zoom(question, context):
    with ThreadPoolExecutor() as pool:
        apart = pool.submit(lambda: (HERE / "apart.txt").read_text()).result()
    with open(HERE / "log.txt") as log:
        log.read()
    with open(HERE / "log.txt", "a") as log:
        log.write(question.id)
    late = (HERE / f"{question.task}.txt").read_text()
    return context.ask([*context.frames(), EARLY.substitute(), apart, late, question.text])
"""
PACKAGED_METHOD = """
from functools import cache
from pathlib import Path
from own_lab.words import LETTER

HERE = Path(__file__).parent
CACHE = HERE.parent / "cache"

@cache
def read_settings():
    return (HERE / "settings.txt").read_text()

def zoom(question, context):
    CACHE.mkdir(exist_ok=True)
    return context.ask([read_settings(), LETTER])
"""
SUITE = """
frames = 2
limit = 2
[models.zoom]
model = "py/mine.py:answer"
method = "zoom.py:zoom"
[benchmarks.custom]
data = "data/questions.jsonl"
[sweep]
seed = [1, 2]
"""


@pytest.fixture
def project(tmp_path):
    home = tmp_path / "project"
    data = write_questions(home / "data", 4)
    write_rows(data, [row | {"task": "late"} for row in read_rows(data)])
    texts = dict.fromkeys(["early.txt", "apart.txt", "late.txt", "log.txt"], "Look.")
    for name, text in (texts | {"mine.py": MODEL, "zoom.py": METHOD, "paper.toml": SUITE}).items():
        (home / name).write_text(text)
    return home


@pytest.fixture
def run(project):
    usual = {"data": project / "data/questions.jsonl", "out": project / "run", "frames": 2}
    return partial(crosslens.run, "custom", **usual, model=lambda request: "A", revision="v1")


@pytest.mark.parametrize("name", ["early.txt", "apart.txt", "late.txt"])
def test_a_run_is_not_resumed_once_a_file_that_its_method_read_is_edited(project, run, name):
    run = partial(run, method=f"{project}/zoom.py:zoom")
    first = run()
    (project / name).write_text("Look closer.")
    with pytest.raises(crosslens.InputError, match=name):
        run()

    seen = []
    run(out=project / "new", model=lambda request: seen.append(request.text) or "A")
    assert len(seen) == 4 and all("closer" in text for text in seen)
    (project / name).write_text("Look.")
    assert run() == first


def test_an_edit_during_a_run_stops_it_before_a_reply_is_mixed_in(project, run):
    def model(request):
        if len((project / "log.txt").read_text()) > len("Look.q0"):
            (project / "late.txt").write_text("Look closer.")
        return "B" if "closer" in request.text else "A"

    with pytest.raises(crosslens.RunStopped, match=r"late\.txt"):
        run(method=f"{project}/zoom.py:zoom", model=model)
    assert {*crosslens.dataframe(project / "run").reply.dropna()} - {""} == {"A"}


def test_an_edit_between_two_runs_of_a_suite_stops_it(project):
    (project / "mine.py").write_text(
        "from pathlib import Path\n"
        "class answer:\n"
        "    def __init__(self):  # as each run begins\n"
        "        with open(Path(__file__).with_name('late.txt'), 'a') as file: file.write('!')\n"
        "    def __call__(self, request): return 'A'\n"
    )
    with pytest.raises(crosslens.InputError, match=r"late\.txt"):
        crosslens.suite(project / "paper.toml")


def test_a_suite_resumes_by_one_revision_after_its_folder_has_moved(project, monkeypatch):
    first = crosslens.suite(project / "paper.toml").summaries
    (revision,) = {summary.weights["revision"] for summary in first.values()}
    moved = shutil.move(project, project.with_name("moved"))
    (moved / "paper.toml").write_text(f'revision = "{revision}"\n{SUITE}')
    asked = (moved / "log.txt").read_text()
    monkeypatch.chdir(moved / "data")

    again = crosslens.suite(moved / "paper.toml").summaries

    assert [s.scores for s in again.values()] == [s.scores for s in first.values()]
    assert (moved / "log.txt").read_text() == asked
    assert {summary.model for summary in again.values()} == {"py/mine.py:answer"}
    (moved / "late.txt").write_text("Look closer.")
    with pytest.raises(crosslens.InputError, match=r"moved/late\.txt.*Rename its table"):
        crosslens.suite(moved / "paper.toml")


@pytest.fixture
def package(project, monkeypatch):
    """Write a package that keeps its settings in memory, and a cache beside itself."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    (lab := project / "own_lab").mkdir()
    (lab / "__init__.py").touch()
    (lab / "words.py").write_text("LETTER = 'A'")
    (lab / "settings.txt").write_text("Look.")
    (lab / "model.py").write_text("from .words import LETTER\ndef answer(request): return LETTER")
    (lab / "method.py").write_text(PACKAGED_METHOD)
    yield lab
    forget_package()


def forget_package():
    for name in [name for name in sys.modules if name.startswith("own_lab")]:
        del sys.modules[name]


def test_a_package_runs_from_its_files_and_resumes_after_moving(project, package, run):
    code = {"model": "py/own_lab/model.py:answer", "method": "own_lab/method.py:zoom"}
    run = partial(run, **code, data="data/questions.jsonl", out="run")
    with chdir(project):
        first = run()
    assert first.counts["answered"] == 4
    forget_package()
    sys.path.remove(str(project))
    with chdir(shutil.move(project, project.with_name("moved"))):
        assert run().scores == first.scores


def test_a_copy_of_a_package_is_not_given_the_originals_modules(project, package):
    load_code(f"{package}/model.py:answer")
    copy = shutil.copytree(package, project / "copy/own_lab")
    with pytest.raises(crosslens.InputError, match="Rename one of the two"):
        load_code(f"{copy}/model.py:answer")


def test_a_file_that_was_read_once_counts_for_later_runs_too(project, package, run):
    run = partial(run, method=f"{package}/method.py:zoom")
    run()
    run(out=project / "second")
    (package / "settings.txt").write_text("Look closer.")
    with pytest.raises(crosslens.InputError, match=r"settings\.txt"):
        run(out=project / "second")


def test_a_file_that_only_another_run_uses_may_change(project, run):
    def method(question, context, file):
        return context.ask(file.read_text())

    run = partial(run, concurrency=1)
    run(method=partial(method, file=project / "early.txt"))
    second = partial(run, method=partial(method, file=project / "late.txt"), out=project / "second")
    first = second()
    (project / "early.txt").write_text("Look closer.")
    assert second() == first


def test_a_cache_that_one_run_only_read_may_grow_in_the_next(project, run):
    def method(question, context):
        if question.id not in (project / "log.txt").read_text():
            with open(project / "log.txt", "a") as cache:
                cache.write(question.id)
        return "A"

    (project / "log.txt").write_text("q0q1q2")
    sample = partial(run, method=method, data=write_questions(project / "fewer", 3))
    first = sample()
    run(method=method, out=project / "whole")
    assert (project / "log.txt").read_text() == "q0q1q2q3"
    assert sample() == first


def test_an_edit_counts_once_the_session_has_reloaded_it(project, package, run, caplog):
    caplog.set_level("INFO", "crosslens")
    sys.path.append(str(project))
    module = importlib.import_module("own_lab.method")
    first = run(method=module.zoom)
    (package / "method.py").write_text(PACKAGED_METHOD.replace("LETTER]", "LETTER, 'More.']"))
    assert run(method=module.zoom) == first and "until you reload" in caplog.text
    with pytest.raises(crosslens.InputError, match=r"method's code.*edited.*reuse"):
        run(method=importlib.reload(module).zoom)


def test_reuse_says_how_many_replies_it_took(project, run, caplog):
    caplog.set_level("INFO", "crosslens")
    run(limit=3)
    with pytest.raises(crosslens.InputError, match="reuse"):
        run()
    run(out=project / "whole", reuse=project / "run")
    assert "3 of 4 replies were reused" in caplog.text


def test_a_judge_is_found_beside_the_suite_and_judges_again_only_once_edited(project):
    row = {"videos": "cam0.mp4", "question": "What is seen?", "answer": "a grey wall"}
    write_rows(project / "data/questions.jsonl", [row])
    (file := project / "paper.toml").write_text(
        'judge = "py/mine.py:judge"\nrevision = "v1"\n[models.a]\nmodel = "py/mine.py:answer"\n'
        '[benchmarks.custom]\ndata = "data/questions.jsonl"'
    )
    assert crosslens.suite(file).summaries["custom/a"].scores["overall"].value == 1
    with chdir(project):
        crosslens.suite(file)
    verdicts = [*(project / "runs/paper/custom/a/verdicts").iterdir()]
    assert [row["judge"] for each in verdicts for row in read_rows(each)] == ["py/mine.py:judge"]
    (project / "mine.py").write_text(MODEL.replace("true", "false"))
    assert crosslens.suite(file).summaries["custom/a"].scores["overall"].value == 0


@pytest.mark.parametrize(("frames", "each"), [(2, 1), (6, 3), (24, 12)])
def test_a_methods_frames_follow_the_budget(run, frames, each):
    def method(question, context):
        return "A" if [len(context.frames(view)) for view in (1, 2)] == [each] * 2 else "?"

    assert run(method=method, frames=frames).counts["answered"] == 4


def test_shards_of_unnamed_weights_are_refused_before_the_first_is_run(project, run):
    with pytest.raises(crosslens.InputError, match="revision"):
        run(shard="0/2", revision=None)
    assert not (project / "run").exists()
    assert "other shards" in "".join(run(shard="0/2").problems)


def test_a_second_diagnosis_goes_on_only_if_an_unnamed_model_replies_as_before(project):
    said, blind = {"letter": "A"}, []

    def model(request):
        blind.extend([] if request.frames else [request])
        return said["letter"]

    usual = {"data": project / "data/questions.jsonl", "out": project / "diagnosis", "frames": 2}
    diagnose = partial(crosslens.diagnose, "custom", model=model, **usual)
    diagnose(studies="video")
    more = diagnose(studies="video,order")

    # The plain questions once more, and three further rotations of each.
    assert (more.complete, more.requests, len(blind)) == (True, 4 + 12, 4)
    said["letter"] = "B"
    with pytest.raises(crosslens.InputError, match="replies otherwise"):
        diagnose(studies="video,think")
    assert not (project / "diagnosis/think").exists()


def test_a_guess_at_yes_or_no_is_right_half_of_the_time():
    assert chance(SimpleNamespace(kind="yes_no", options=())) == 0.5


def test_scoring_against_a_changed_text_names_the_remedy(project, run):
    run()
    rows = read_rows(data := project / "data/questions.jsonl")
    write_rows(data, [rows[0] | {"question": "What else?"}, *rows[1:]])
    with pytest.raises(crosslens.InputError, match=r"text of question q0.*reuse"):
        crosslens.score(project / "run", data=data)
