"""The report's numbers and files."""

import json
import random
import re
import shutil
from html import unescape

import pytest
from defusedxml import ElementTree
from markdown_it import MarkdownIt

import crosslens
from crosslens.reporting.private import label, message
from crosslens.reporting.report.charts import BY_RULE, CAREFUL
from crosslens.reporting.report.tables import Cell, Table, write_table
from tests.support import crossvid
from tests.support.image_lists import mmsi_row, write_mmsi
from tests.support.jobs import cli, id_in, write_questions
from tests.support.reports import all_text, asked, imported, opening, piece, table, write_quiz
from tests.support.server import Server, completion, error


def replies(letters):
    return {f"q{n}": letter for n, letter in enumerate(letters) if letter != "-"}


@pytest.fixture
def quiz(tmp_path):
    return write_quiz(
        tmp_path / "quiz.jsonl",
        task=lambda n: ["even", "odd"][n % 2],
        tags=lambda n: {"genre": "comedy" if n < 2 else "drama"},
        videos=lambda n: ["a.mp4", "b.mp4", "c.mp4"][: 1 if n < 5 else 3],
    )


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


def test_scores_breakdowns_and_differences(quiz, site, tmp_path):
    first = imported(quiz, tmp_path / "a", replies("AAABBBB?"), "lab/one")
    second = imported(quiz, tmp_path / "b", replies("BAAAAAAA"), "two", frames=4)
    written = crosslens.report([first, second], out=site)
    assert (written.index, written.complete, written.questions) == (site / "index.html", True, 8)

    scores, stored = table(site, "scores"), crosslens.score(first).scores["overall"]
    assert [scores[row]["overall"] for row in scores] == ["37.5", "87.5", "25.0", "8"]
    assert float(scores["one"]["overall low"]) == pytest.approx(100 * stored.low, abs=0.01)
    assert table(site, "by-genre")["comedy"]["two"] == "50.0"
    assert table(site, "by-number-of-cameras")["1"]["one"] == "60.0"
    assert table(site, "by-task")["odd"]["one"] == "25.0"
    outcomes = table(site, "outcomes")["one"]
    assert [outcomes[name] for name in ("right", "wrong", "unreadable", "failed")] == list("3410")
    difference = table(site, "differences")["two"]
    assert [difference[name] for name in ("overall", "gained", "lost")] == ["50.0", "5", "1"]
    assert table(site, "protocol")["frames"]["two"] == "4"
    for path in ("index.html", "tables/scores.tex", "tables/differences.md"):
        assert "differ in protocol: frames" in (site / path).read_text("utf-8")


def test_an_incomplete_run_is_a_range_everywhere(quiz, site, tmp_path):
    run = imported(quiz, tmp_path / "a", replies("AAA-B-BB"))
    done = cli("report", run, "--out", site, "--json")
    assert done.returncode == 1 and json.loads(done.stdout)["complete"] is False
    row = table(site, "scores")["m"]
    assert (row["overall"], row["even"], row["Model note"]) == (
        "37.5 to 62.5",
        "50.0",
        "incomplete",
    )
    assert not re.search(r"37\.5(?! to 62\.5|0%)", all_text(site))


def test_models_by_benchmarks(quiz, site, tmp_path):
    other = write_quiz(tmp_path / "doors.jsonl", 4, question="Which door?")  # with the same ids
    runs = [
        imported(quiz, tmp_path / "a", replies("AAAABBBB"), "x/m"),
        imported(other, tmp_path / "b", replies("ABBB"), "x/m"),
        imported(other, tmp_path / "c", replies("AAAA"), "y/m", limit=2),
    ]
    crosslens.report(runs, out=site)
    rows = table(site, "models")
    assert (rows["x/m"]["quiz (overall)"], rows["x/m"]["doors (overall)"]) == ("50.0", "25.0")
    assert (rows["y/m"]["quiz (overall)"], rows["y/m"]["doors (overall) note"]) == ("", "a subset")
    for page in site.glob("*.html"):
        for target in re.findall(r'<a [^>]*href="([^"#]+)', page.read_text("utf-8")):
            assert (site / target).is_file()


def test_runs_of_one_model_are_told_apart(quiz, site, tmp_path):
    runs = [imported(quiz, tmp_path / f"r{n}", replies("A" * 8), frames=n) for n in (2, 4)]
    crosslens.report(runs, out=site)
    assert list(table(site, "outcomes")) == ["m (frames 2)", "m (frames 4)"]
    again = shutil.copytree(runs[0], tmp_path / "again")
    crosslens.report([runs[0], again, runs[0]], out=site)
    assert list(table(site, "outcomes")) == ["m (r2)", "m (again)"]


def test_published_rows_and_the_authors_rule(site, tmp_path):
    data = crossvid.write_questions(tmp_path / "data", CC=[crossvid.row("CC", n) for n in (0, 1)])
    crossvid.write_media(data)
    answers = iter(["B", "The answer is B."])
    run = asked(
        data, tmp_path / "run", lambda _: next(answers), benchmark="crossvid", tasks="CC", frames=4
    )
    crosslens.report(run, out=site, frames_mb=0)
    scores, published = table(site, "scores"), table(site, "published")
    assert (scores["m"]["CC"], scores["Human"]["CC"]) == ("100.0", "90.7")
    assert (published["m"]["CC"], published["Gemini-2.5-Pro"]["CC"]) == ("50.0", "68.7")
    ruled = table(site, "authors-rule")["m"]
    assert (ruled["replies it marks lower"], ruled["CC change"]) == ("1", "-50.0")
    assert published["Gemini-2.5-Pro"]["Model comparability"] == "the run has frames 4, not 128"
    for path in ("index.html", "tables/published.md", "charts/standings.svg"):
        text = (site / path).read_text("utf-8")
        assert "2 questions, not 9,015; prompts not in the authors" in text
    standings = ElementTree.parse(site / "charts/standings.svg").findtext("{*}title")
    assert standings.endswith("by the authors' rule")
    for chart in (site / "charts").iterdir():
        note = ElementTree.parse(chart).findtext("{*}desc")
        assert (BY_RULE if chart.stem == "standings" else CAREFUL) in note
    papers = [table(site, name)["m"]["CrossVid (CC)"] for name in ("models", "models-authors-rule")]
    assert (
        papers == ["100.0", "50.0"]
        and BY_RULE in (site / "tables/models-authors-rule.md").read_text()
    )


@pytest.mark.parametrize(
    ("frames", "qwen", "gemini"),
    [
        (256, "comparable", "the run has frames 256, not 128"),
        (128, "the run has frames 128, not 256", "comparable"),
    ],
)
def test_comparability_is_judged_row_by_row(frames, qwen, gemini, site, tmp_path):
    data = crossvid.write_media(
        crossvid.write_questions(tmp_path / "data", CC=[crossvid.row("CC")])
    )
    model = "openai/Qwen/Qwen2.5-VL-7B-Instruct"
    run = asked(data, tmp_path / "run", lambda _: "B", model, "crossvid", tasks="CC", frames=frames)
    crosslens.report(run, out=site, frames_mb=0)
    rows = table(site, "published")
    verdicts = [rows[name]["Model comparability"] for name in ("Qwen2.5-VL-7B", "Gemini-2.5-Pro")]
    assert verdicts == [qwen, gemini]
    own = "comparable in" if frames == 256 else "asked differently (frames 128, not 256)"
    assert f"beside 23.4 in the published row Qwen2.5-VL-7B: {own}" in opening(site)


@pytest.mark.parametrize(("frames", "notes"), [(50, {"published, Uniform-50"}), (7, None)])
def test_only_published_rows_of_the_same_settings(frames, notes, site, tmp_path):
    data = write_mmsi(tmp_path / "data", [mmsi_row(0, (2,))])
    run = asked(data, tmp_path / "run", lambda _: "B", benchmark="mmsi-video", frames=frames)
    page = crosslens.report(run, out=site, frames_mb=0).index.read_text("utf-8")
    if notes is None:
        assert "published rows is shown" in page and "Human" not in page
    else:
        assert {row["Model note"] for row in table(site, "published").values()} == {
            "a subset",
            *notes,
        }


def test_error_kinds_are_marked_model_labelled(quiz, site, tmp_path):
    run = imported(quiz, tmp_path / "a", replies("BBBAAAAA"))

    def judge(request):
        return json.dumps({"kind": "unclear" if id_in(request) == "q1" else "ID mapping"})

    with Server(judge) as server:
        crosslens.errors(run, judge="openai/j", judge_base_url=server.url)
    crosslens.report(run, out=site)
    rows = table(site, "errors-m")
    assert (rows["even"]["ID mapping"], rows["odd"]["unclear"]) == ("2", "1")
    for path in ("index.html", "charts/errors-m.svg", "tables/errors-m.tex"):
        assert "Model-labelled by openai/j" in (site / path).read_text("utf-8")


def test_no_path_server_or_key_is_given_away(site, tmp_path, monkeypatch):
    data = write_questions(tmp_path / "secret place" / "data", 4, 4)
    (data.parent / "cam3.mp4").write_bytes(b"damaged")

    def script(request):
        if id_in(request) == "q0":
            return error(400, "No /srv/secret/x.bin at http://secret.internal:80/v1.")
        return completion("A sk-secret-of-another-day")

    extra = {"extra_body": {"api_key": "secret", "top_k": 5}, "frames": 2}
    run = asked(data, tmp_path / "run", script, f"openai/{tmp_path}/secret models/tuned", **extra)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret-of-another-day")
    crosslens.report(run, out=site)
    text = all_text(site)
    assert "secret" not in text and tmp_path.name not in text
    assert all(kept in text for kept in ("cam3.mp4", "x.bin", "openai/tuned", "top_k=5"))


def test_names_that_are_not_paths_stay_as_they_are():
    for name in ("in/out", "Qwen/Qwen3-VL", r"\alpha", "</b></i>", "a / b", "https://x.org/a/b"):
        assert label(name) == name
    assert label(r"hf/C:\models\mine") == "hf/mine"
    assert message("Pass --judge st//models/e5. Or and/or 1/2/3.") == (
        "Pass --judge st/e5. Or and/or 1/2/3."
    )


def test_any_text_stays_text_in_markdown_and_latex(tmp_path):
    pieces = [*"\\|*_`[]()<>&#$%^~{}!", "<b>", "&lt;", "\\input{x}", "http://a.b", "www.a.b", "x"]
    generator, parser = (
        random.Random(0),
        MarkdownIt("commonmark").enable(["table", "strikethrough"]),
    )
    texts = ["".join(generator.choices(pieces, k=6)) for _ in range(300)]
    write_table(tmp_path / "t", Table("T", ["a", "b"], [[Cell(t), Cell("1")] for t in texts]))

    html = parser.render((tmp_path / "t.md").read_text()).replace("<!---->", "")
    cells = re.findall(r'<td style="text-align:left">([^<]*)</td>', html)
    assert list(map(unescape, cells)) == texts
    rows = (
        (tmp_path / "t.tex")
        .read_text()
        .split("\\midrule\n")[1]
        .split("\\bottomrule")[0]
        .splitlines()
    )
    safe = r"(?:\\[&%$#_{}]|\\text[a-z]+\{\}|\{[*\[]\}|[^\\&%$#_{}^~<>|[*])+ & 1 \\\\"
    assert len(rows) == 300 and all(re.fullmatch(safe, row) for row in rows)


def test_names_stay_text_in_csv_and_svg(site, tmp_path):
    names = ["=1+1", "<script>\x08&"]
    quiz = write_quiz(
        tmp_path / "q.jsonl", 4, task=lambda n: names[n % 2], tags=lambda n: {"../<i>": str(n % 2)}
    )
    crosslens.report(imported(quiz, tmp_path / "a", replies("AAAA"), "@cmd"), out=site)
    assert "'=1+1" in table(site, "scores")["'@cmd"] and "'=1+1" in table(site, "by-task")
    assert (site / "charts/by-i.svg").is_file()
    tree = ElementTree.parse(site / "charts/by-task.svg")
    assert "<script>\ufffd&" in [node.text for node in tree.iter()]
    assert not [node for node in tree.iter() if node.tag.endswith("script")]


def test_a_huge_reply_keeps_both_ends(site, tmp_path):
    quiz = write_quiz(tmp_path / "q.jsonl", 1)
    run = imported(quiz, tmp_path / "a", {"q0": "Start " + "x" * 150_000 + " Answer: A"})
    crosslens.report(run, out=site)
    reply = piece(site, "replies-0")[0]["answers"][0]["reply"]
    assert reply.startswith("Start") and reply.endswith("Answer: A") and len(reply) < 101_000
    assert "50,016 characters are left out" in reply


def test_writing_again_touches_only_its_own_files(quiz, site, tmp_path):
    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}

    runs = [imported(quiz, tmp_path / name, replies("A" * 8), name) for name in "ab"]
    crosslens.report(runs, out=site)
    mine = [site / "notes.txt", site / "tables/mine.csv", site / "tables/differences.tex"]
    for path in mine:
        path.write_text("mine")
    crosslens.report(runs[0], out=site)
    crosslens.report(runs[0], out=tmp_path / "fresh")
    assert files(site) == files(tmp_path / "fresh") | {path.relative_to(site) for path in mine}

    before = (site / "index.html").read_bytes()
    with pytest.raises(crosslens.InputError, match=r"tables/differences\.tex"):
        crosslens.report(runs, out=site)
    assert (site / "index.html").read_bytes() == before
    assert all(path.read_text() == "mine" for path in mine)


def test_bad_input_is_refused_before_anything_is_written(quiz, site, tmp_path):
    run = imported(quiz, tmp_path / "a", replies("A" * 8))
    (tmp_path / "index.html").write_text("my home page")
    for runs, options, text in [
        ([], {"out": site}, "at least one"),
        (run / "replies", {"out": site}, "not a run"),
        (run, {"out": quiz}, "is a file"),
        (run, {"out": site, "frames_mb": -1}, "`frames_mb`"),
        (run, {"out": tmp_path}, "index.html"),
    ]:
        with pytest.raises(crosslens.InputError, match=text):
            crosslens.report(runs, **options)
    assert not site.exists() and (tmp_path / "index.html").read_text() == "my home page"
