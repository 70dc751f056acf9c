"""The slips of a plug-in's author, none of which may end in a plausible score."""

from dataclasses import replace
from importlib.metadata import EntryPoint
from pathlib import Path

import numpy as np
import pytest

import crosslens
from crosslens import core
from crosslens.benchmarks import Benchmark, Card, Inquiry, pooled
from crosslens.cli.summaries import print_summary
from crosslens.core import plugins
from crosslens.models import Provider
from crosslens.models.embeddings.texts import open_embedder
from crosslens.models.failures import http_failure
from tests.support.jobs import write_questions
from tests.support.server import Server

QUESTION = core.Question(
    id="1", task="who", kind="choice", text="Who?", options=("Ann", "Bo"), answer="A"
)


class Quiz(Benchmark):
    card = Card(title="Quiz", about="One question.", tasks=("who",))
    question, words, measure = QUESTION, "Pick one.", core.MAIN
    verdict = staticmethod(lambda text: core.Verdict({core.MAIN: core.Credit(1, 1)}))

    def load(self, data, protocol):
        return [self.question]

    def prompt(self, question, footage, wording):
        return core.Prompt((self.words,))

    def case(self, question, reply, wording):
        return Inquiry(core.Request((reply,)), self.verdict)

    def metrics(self, questions):
        return [pooled("overall", questions, self.measure)]


class Sloppy:
    def __init__(self, name, connection): ...

    def reply(self, request):
        return core.Reply("A", "max_tokens")

    def close(self): ...


class Counting(Sloppy):
    usage = core.Usage()

    def reply(self, request):
        return core.Reply("A", usage=self.usage)


class Echo(Sloppy):
    """Refuses every request, and quotes the key that it was given."""

    def __init__(self, name, connection):
        self.key = connection.api_key

    def reply(self, request):
        raise core.QuestionError(f"{len(self.key)} characters: {self.key}")


class Acme(Provider):
    url_variable, key_variable = "ACME_URL", "ACME_PASS"

    def connect(self, connection):
        return Echo(self.name, connection)


class HostedAcme(Acme):
    host = "acme.invalid"


class Priced(Acme):
    is_identifiable = True

    def connect(self, connection):
        return Counting(self.name, connection)

    def identify(self, url):
        return {"shape": (2, 3), "root": Path("weights")}

    def find_price(self, tier=None):
        return lambda usage: np.float32(0.25)


class Halting(Sloppy):
    def embed(self, texts):
        yield [], core.Usage()
        fail()


@pytest.fixture
def install(monkeypatch):
    def install(kind, name, *targets):
        entries = [EntryPoint(name, target, f"crosslens.{kind}s") for target in targets]
        monkeypatch.setitem(plugins._installed()[f"crosslens.{kind}s"], name, entries)

    install("benchmark", "quiz", f"{__name__}:Quiz")
    return install


@pytest.fixture
def run(install, tmp_path):
    with Server() as server:
        usual = {"model": "openai/m", "base_url": server.url, "out": tmp_path / "run"}
        yield lambda **options: crosslens.run("quiz", data=tmp_path, **usual | options)


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        *(({"answer": key}, "capital letter") for key in ("a", "Z", 1, "Ann")),
        ({"kind": "multi", "answer": "BA"}, "in order"),
        ({"kind": "order", "answer": [0, 1]}, "from 1 to n"),
        ({"kind": "count", "answer": "4"}, "whole number"),
        ({"kind": "interval", "answer": [[1, 2], [3, 4]]}, "a start and a later end"),
        ({"id": 1}, "field 'id'"),
        ({"tags": {"level": 3}}, "tags.level"),
        ({"task": "Who"}, "not one of who"),
        ({"weight": 0}, "weight above 0"),
        ({"views": (core.View("A", core.Video(Path("a.mp4"))),)}, "paths as str"),
    ],
)
def test_a_faulty_question_is_refused(run, monkeypatch, slip, message):
    monkeypatch.setattr(Quiz, "question", replace(QUESTION, **slip))
    with pytest.raises(crosslens.InputError, match=message):
        run()


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        (lambda self, question, footage, wording: question.text, "must return a Prompt"),
        (lambda self, question, footage, wording: wording.fill("ask"), "prompt template 'ask'"),
        (lambda self, question, footage, wording: core.Prompt((footage.labelled(),)), "Unpack"),
    ],
)
def test_a_faulty_prompt_is_named(run, monkeypatch, prompt, message):
    monkeypatch.setattr(Quiz, "prompt", prompt)
    with pytest.raises(crosslens.InputError, match=message):
        run()


def test_words_that_changed_in_code_do_not_resume_a_run(run, monkeypatch):
    assert run().scores == run().scores
    monkeypatch.setattr(Quiz, "words", "Pick another.")
    with pytest.raises(crosslens.InputError, match="prompt of question 1 has changed"):
        run()


def test_a_measure_that_nothing_gives_is_not_scored_0(run, monkeypatch):
    monkeypatch.setattr(Quiz, "measure", "f1")
    with pytest.raises(crosslens.InputError, match="needs the measure 'f1'"):
        run()


def test_a_benchmark_that_is_new_to_the_package_is_checked_too(run, monkeypatch):
    monkeypatch.setattr(Quiz, "__module__", "crosslens.benchmarks.crossvid_2")
    monkeypatch.setattr(Quiz, "question", replace(QUESTION, answer=0))
    with pytest.raises(crosslens.InputError, match="capital letter"):
        run()


def test_no_other_score_stands_in_for_a_misspelt_main_one(run, monkeypatch):
    monkeypatch.setattr(Quiz, "card", replace(Quiz.card, main_score="overal"))
    with pytest.raises(crosslens.InputError, match="Did you mean 'overall'"):
        run()


def test_a_bare_number_is_no_credit(run, monkeypatch):
    monkeypatch.setattr(Quiz, "grade", lambda *_: core.Grade("A", {"f1": 0.5}))
    with pytest.raises(crosslens.InputError, match=r"'f1' needs a Credit.*test_plugins.py, line"):
        run()


def fail(*_):
    raise KeyError("usual-one")


@pytest.mark.parametrize("hook", ["load", "settled", "prompt", "authors_rule", "grade", "metrics"])
def test_a_benchmarks_exception_is_named_with_its_line(run, monkeypatch, hook):
    monkeypatch.setattr(Quiz, hook, fail)
    line = fail.__code__.co_firstlineno + 1
    with pytest.raises(crosslens.InputError, match=rf"`Quiz.{hook}` failed. KeyError.*line {line}"):
        run()


@pytest.mark.parametrize(
    ("hook", "returned"),
    [("load", None), ("load", [{"id": "1"}]), ("grade", 1.0), ("metrics", {"overall": 1})],
)
def test_a_benchmarks_wrong_return_is_named(run, monkeypatch, hook, returned):
    monkeypatch.setattr(Quiz, hook, lambda *_: returned)
    with pytest.raises(crosslens.InputError, match=f"`Quiz.{hook}` must return"):
        run()


def test_questions_and_metrics_may_be_yielded(run, monkeypatch):
    monkeypatch.setattr(Quiz, "load", lambda *_: iter([QUESTION]))
    monkeypatch.setattr(Quiz, "metrics", lambda _, questions: iter([pooled("overall", questions)]))
    overall = run().scores["overall"]
    assert (overall.value, overall.n) == (1, 1)


def test_a_reply_outlasts_a_bug_in_grade(install, tmp_path, monkeypatch):
    asked = []
    options = {"data": tmp_path, "out": tmp_path / "run", "revision": "1"}
    options["model"] = lambda request: asked.append(request) or "A"
    with monkeypatch.context() as patch, pytest.raises(crosslens.InputError):
        patch.setattr(Quiz, "grade", fail)
        crosslens.run("quiz", **options)
    assert crosslens.run("quiz", **options).scores["overall"].value == len(asked) == 1


def test_metrics_of_one_name_are_refused_before_asking(run, monkeypatch, tmp_path):
    monkeypatch.setattr(Quiz, "metrics", lambda _, questions: [pooled("overall", questions)] * 2)
    with pytest.raises(crosslens.InputError, match="several metrics named overall"):
        run()
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("hook", "code", "message"),
    [
        ("identify", lambda *_: "model.gguf", "`Priced.identify` must return a dict"),
        ("identify", fail, r"`Priced.identify` failed. KeyError: '\[key\]'"),
        ("find_price", lambda *_: (1, 2), "`Priced.find_price` must return a function"),
        ("find_price", lambda *_: lambda usage: float("nan"), "a number, 0 or more"),
        ("find_limits", lambda *_: {}, "must return Limits"),
        ("adjust", lambda *_: None, "must return a Generation"),
        ("connect", lambda *_: None, "has `reply` and `close`"),
    ],
)
def test_a_providers_slip_is_named(run, install, monkeypatch, hook, code, message):
    install("provider", "acme", f"{__name__}:Priced")
    monkeypatch.setenv("ACME_PASS", "usual-one")
    monkeypatch.setattr(Priced, hook, code)
    with pytest.raises(crosslens.InputError, match=message):
        run(model="acme/x")


def test_a_provider_that_tells_its_weights_and_price_resumes(run, install):
    install("provider", "acme", f"{__name__}:Priced")
    assert run(model="acme/x").usage.dollars == run(model="acme/x").usage.dollars == 0.25


@pytest.mark.parametrize(("hook", "name"), [("__init__", "sloppy/x"), ("close", "Sloppy.close")])
def test_a_plain_providers_exception_is_named(run, install, monkeypatch, hook, name):
    install("provider", "sloppy", f"{__name__}:Sloppy")
    monkeypatch.setattr(Sloppy, hook, fail)
    with pytest.raises(crosslens.InputError, match=f"`{name}` failed"):
        run(model="sloppy/x")


def test_an_embedder_that_fails_midway_is_named(install):
    install("embedder", "halting", f"{__name__}:Halting")
    batches = open_embedder("halting/x", None).embed(["a"])
    assert next(batches) == ([], core.Usage())
    with pytest.raises(crosslens.InputError, match=r"`embed` failed. KeyError"):
        next(batches)


def test_an_installed_package_that_fails_to_load_is_named(install, tmp_path, monkeypatch):
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "needs_home.py").write_text("import os\nos.environ['NO_SUCH_HOME']")
    monkeypatch.syspath_prepend(folder)
    install("benchmark", "needy", "needs_home:Benchmark")
    with pytest.raises(crosslens.InputError, match=r"NO_SUCH_HOME' \(needs_home.py, line 2\)"):
        crosslens.check("needy", data=tmp_path)


def test_a_package_may_hold_a_benchmark_toml(install, tmp_path, monkeypatch):
    file = tmp_path / "yard.toml"
    file.write_text('title = "Yard QA"\n[protocol]\nframes = 2')
    monkeypatch.setitem(globals(), "DECLARATION", file)
    install("benchmark", "yard", f"{__name__}:DECLARATION")
    data = write_questions(tmp_path / "data", 4)

    summary = crosslens.run("yard", data=data, model=lambda request: "A", out=tmp_path / "run")
    assert (summary.benchmark, summary.protocol.frames) == ("yard", 2)
    file.unlink()
    assert crosslens.score(tmp_path / "run").scores["overall"].value == 0.25


def test_a_faulty_row_is_told_by_the_files_own_field(tmp_path):
    row = '{"query": "When?", "vid": "a", "windows": [[1, 2], [3, 4]]}'
    (tmp_path / "val.jsonl").write_text(row)
    (tmp_path / "benchmark.toml").write_text(
        '[questions]\nfiles = "val.jsonl"\nquestion = "query"\nvideos = "{vid}.mp4"\n'
        'answer = "windows"\nkind = "interval"'
    )
    with pytest.raises(crosslens.InputError, match=r"field 'windows': .* a list of intervals"):
        crosslens.check(tmp_path / "benchmark.toml", data=tmp_path)


def test_an_exact_rule_is_not_overruled_by_the_judge(tmp_path):
    replies = {"same": "pole vault", "case": "Pole vault.", "judged": "vaulting"}
    rows = "".join(f"{text},cam0.mp4,pole vault\n" for text in replies)
    data = write_questions(tmp_path, 1).with_name("rows.csv")
    data.write_text(f"question,video,answer\n{rows}")
    file = tmp_path / "sport.toml"
    file.write_text('[scores]\nrule = "exact"')

    def model(request):
        return next(reply for text, reply in replies.items() if f"{text}\n" in request.text)

    with Server(lambda request: '{"correct": true}') as server:
        judged = {"judge": "openai/j", "judge_base_url": server.url}
        summary = crosslens.run(file, data=data, model=model, out=tmp_path / "run", **judged)
    overall = summary.scores["overall"]
    assert (overall.value, overall.authors_rule) == (1, pytest.approx(1 / 3))


def test_credit_above_1_is_no_verdict(run, monkeypatch):
    monkeypatch.setattr(Quiz, "question", replace(QUESTION, kind="open", options=()))
    too_much = staticmethod(lambda text: core.Verdict({core.MAIN: core.Credit(2, 2)}))
    monkeypatch.setattr(Quiz, "verdict", too_much)
    (problem,) = run(judge="openai/judge").problems
    assert "Full credit is 1" in problem


def test_a_reply_that_could_not_be_read_back_fails_its_question(run, install):
    install("provider", "sloppy", f"{__name__}:Sloppy")
    (problem,) = run(model="sloppy/x").problems
    assert "a finish from" in problem


def test_counts_may_be_numpys_or_missing(run, install, monkeypatch):
    install("provider", "counting", f"{__name__}:Counting")
    monkeypatch.setattr(Counting, "usage", core.Usage(np.int64(7), None, dollars=np.float32(0.5)))
    assert run(model="counting/x").usage == core.Usage(7, 0, dollars=0.5)


def test_a_cost_is_shown_though_no_token_was_counted(run, install, capsys):
    install("provider", "counting", f"{__name__}:Counting")
    summary = run(model="counting/x", price={"counting/x": "100000,0"})
    print_summary(summary)
    assert summary.usage.dollars > 1
    assert f"Model: about ${summary.usage.dollars:.2f}" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["Retry-After", "retry-after"])
def test_headers_may_come_in_any_letter_case(name):
    assert http_failure(429, {name: "30"}, b"").wait_seconds == 30


@pytest.mark.parametrize(
    ("kind", "options", "said"),
    [
        ("Echo", {}, "0 characters: "),
        ("Echo", {"api_key_env": "MINE"}, "12 characters: [key]"),
        ("Acme", {}, "9 characters: [key]"),
        ("Acme", {"api_key_env": "MINE"}, "12 characters: [key]"),
        ("HostedAcme", {"base_url": None}, "9 characters: [key]"),
        ("HostedAcme", {}, "0 characters: "),  # the service's key is not for another server
    ],
)
def test_a_provider_gets_its_key_and_never_shows_it(run, install, monkeypatch, kind, options, said):
    install("provider", "acme", f"{__name__}:{kind}")
    monkeypatch.setenv("ACME_PASS", "usual-one")
    monkeypatch.setenv("MINE", "one-of-my-ow")
    (problem,) = run(model="acme/x", **options).problems
    assert problem.strip() == said.strip()


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("Acme", {"base_url": None}, "needs its server's address.*ACME_URL"),
        ("Acme", {"api_key_env": "NOT_SET"}, "variable is not set"),
        ("HostedAcme", {"base_url": None}, "ACME_PASS is not set"),
    ],
)
def test_a_missing_address_or_key_is_named(run, install, kind, options, message):
    install("provider", "acme", f"{__name__}:{kind}")
    with pytest.raises(crosslens.InputError, match=message):
        run(model="acme/x", **options)


def test_two_packages_cannot_share_a_name(run, install):
    install(
        "provider",
        "openai",
        "crosslens.models.providers.openai:OpenAIProvider",
        f"{__name__}:Sloppy",
    )
    with pytest.raises(crosslens.InputError, match="is both"):
        run()


def test_a_broken_package_hides_no_other(install, capsys):
    install("benchmark", "broken", "no_such_module:Benchmark")
    install("benchmark", "wrong", f"{__name__}:Sloppy")
    assert {"quiz", "crossvid"} <= {found.name for found in crosslens.list_benchmarks()}
    said = capsys.readouterr().err
    assert "no_such_module" in said and "subclass of Benchmark" in said
