"""Reviewing questions in Chromium."""

# ruff: noqa: F401, F811

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from scipy.stats import binomtest

import crosslens
from tests.support.browser import PHONE, browser, scrolls_sideways, visit
from tests.support.jobs import COMMAND, read_rows, write_questions, write_rows
from tests.support.review import (
    call,
    click,
    decode,
    frames_in_view,
    go_to,
    look,
    press,
    serve,
    settle,
)
from tests.support.server import Server

MARKUP = '<img src=x onerror="alert(1)"></script>&amp;'
STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def questions(tmp_path):
    return write_questions(tmp_path / "set", count=12, videos=2)


@pytest.fixture
def stored(tmp_path):
    """What 0.1.0 generated, without its videos."""
    return shutil.copytree(STORED / "0.1.0/generated", tmp_path / "stored")


def verdicts(folder):
    return [(line["id"], line["verdict"]) for line in read_rows(folder / "review.jsonl")]


def test_a_review_by_keyboard_on_a_phone(serve, look, questions):
    before = read_rows(questions)
    before[0] |= {"id": f"{MARKUP}/#?", "question": MARKUP, "rationale": MARKUP, "task": MARKUP}
    before[0] |= {"options": [MARKUP, "b"], "videos": ["cam0.mp4", {"path": "x", "name": MARKUP}]}
    before[2] |= {"review": "too dark?", "provenance": {"format": "csv", "evidence": "mine"}}
    write_rows(questions, before)
    url = serve(questions.parent, frames=4)
    page = look(url, viewport=PHONE, color_scheme="dark")
    assert "x cannot be read" in page.inner_text(".tile.blank")
    assert (page.inner_text("#question"), page.locator("img").count()) == (MARKUP, 0)
    assert not scrolls_sideways(page)

    press(page, "Alt+r", "a", "r", "f")
    page.keyboard.type(" Far or near, fur?")
    page.get_by_label("Option B").fill("North")
    press(page, "Control+Enter")
    assert "say the same" in page.inner_text("#message")
    page.get_by_label("Option B").fill("east")
    press(page, "Alt+Enter", "Control+Enter", "r", "u")
    assert page.inner_text(".id") == "q3"

    fixed = {"question": before[2]["question"] + " Far or near, fur?", "answer": "B"}
    assert read_rows(questions) == [
        before[0] | {"review": "accepted"},
        before[2] | fixed | {"kind": "choice"},
        *before[3:],
    ]


def test_two_people_lose_no_decision_and_undo_only_their_own(serve, look, questions):
    url = serve(questions)
    other = serve(questions)
    ada, bo = look(url), look(other)
    ada.fill("#name", "Ada")
    press(ada, "Enter", "r")
    press(bo, "a")
    assert "Ada has rejected this question" in bo.inner_text("#conflict")
    assert verdicts(questions.parent) == [("q0", "rejected")]
    press(bo, "Escape", "ArrowRight", "ArrowRight", "f", "x", "Control+Enter")
    ada.wait_for_selector("#list a:has-text('q2') .fixed")

    press(ada, "u", "u")
    assert ada.inner_text("#message") == "You have nothing to undo."
    assert [row.get("review") for row in read_rows(questions)[:3]] == [None, None, "fixed"]

    # Knowing of the other's decision is not enough to replace it.
    click(ada, "#list a:has-text('q2')")
    press(ada, "r")
    assert len(read_rows(questions)) == 12
    click(ada, "#overrule")
    assert verdicts(questions.parent)[-1] == ("q2", "rejected")


def test_a_double_click_decides_once_and_a_rejected_row_can_be_pasted_back(serve, look, questions):
    rows = read_rows(questions)
    url = serve(questions)
    page = look(url)
    page.hover("#accept")
    for clicks in (1, 2):  # the second half comes after the next question is on show
        page.mouse.down(click_count=clicks)
        page.mouse.up(click_count=clicks)
        settle(page)
    press(page, "r")
    assert verdicts(questions.parent) == [("q0", "accepted"), ("q1", "rejected")]
    write_rows(questions, [*read_rows(questions), rows[1]])
    press(page, "a")
    assert page.inner_text("#tally") == "2 of 12 reviewed: 2 accepted"
    with crosslens.review(questions):
        assert read_rows(questions)[-1] == rows[1]


def test_questions_are_found_linked_and_come_back_after_a_reload(serve, look, questions):
    url = serve(questions)
    page = look(url)
    press(page, "r", "/")
    page.keyboard.type("ODD q1")
    assert page.locator("#list b").all_inner_texts() == ["q1", "q11"]
    press(page, "Enter", "ArrowRight")
    go_to(page, 1.3)
    page.wait_for_url("**&t=1.3")
    page.reload()
    assert frames_in_view(settle(page)) == [(1, 13), (0, 13)]
    assert (page.inner_text(".id"), page.input_value("#search")) == ("q11", "ODD q1")
    page.go_back()
    page.wait_for_selector(".id:text-is('q1')")

    page.fill("#search", "")
    page.select_option("#status", "rejected")
    page.wait_for_selector(".id:text-is('q0')")
    assert page.locator("#list a").evaluate_all("all => all.map(a => a.hash)") == ["#q=q0"]


def test_a_finished_sample_gives_the_share_that_is_wrong(serve, look, tmp_path):
    questions = write_questions(tmp_path, count=200, videos=2)
    url = serve(questions, sample=True)
    ids = [item["id"] for item in call(url, "state")[1]["items"] if item["sampled"]]
    for at, id in enumerate(ids[1:]):
        seen = call(url, f"question?id={id}")[1]["seen"]
        move = {"verb": "reject" if at < 4 else "accept", "id": id, "seen": seen}
        call(url, "decisions", move)
    page = look(url)
    assert page.is_hidden("#estimate")
    press(page, "r")
    told = page.inner_text("#estimate")
    estimate = call(url, "state")[1]["estimate"]
    assert "5 of its 20 questions, so about 25% of all are wrong" in told
    assert f"{estimate['low']:.0%} to {estimate['high']:.0%}" in told
    wilson = binomtest(5, 20).proportion_ci(method="wilson")
    assert (estimate["low"], estimate["high"]) == pytest.approx(wilson, abs=0.025)


def test_a_fixed_key_follows_its_text(serve, look, stored):
    rows = read_rows(stored / "questions.jsonl")
    row = next(row for row in rows if row.get("options") and row["answer"] in "BC")
    options, key = row["options"], "ABCD".index(row["answer"])
    url = serve(stored)
    page = look(url, f"q={row['id']}")
    press(page, "f")
    page.get_by_label(f"Option {row['answer']}").press("Alt+ArrowDown")
    page.locator("#new-options [aria-label^=Delete]").first.click()
    page.locator("#new-options li:has(:checked) [aria-label^='Move down']").click()
    press(page, "Control+Enter")
    fixed = next(r for r in read_rows(stored / "questions.jsonl") if r["id"] == row["id"])
    assert fixed["options"] == [*options[1:key], *options[key + 1 :], options[key]]
    assert fixed["answer"] == "C"
    assert crosslens.verify(stored).fixed == {row["id"]: ""}

    click(page, f"#list a:has-text('{row['id']}')")
    press(page, "f")
    page.locator("#new-options li:has(:checked) [aria-label^=Delete]").click()
    press(page, "Control+Enter")
    assert page.inner_text("#message") == "Tick the option that is right."
    page.get_by_label("A is right").check()
    press(page, "Control+Enter")
    assert options[key] in crosslens.verify(stored).fixed[row["id"]]


def test_a_time_has_to_be_in_the_footage_and_a_key_may_be_absent(serve, look, questions):
    asked = {"question": "When?", "videos": ["cam0.mp4"]}
    rows = [{"id": "span", **asked, "answer": "0.5-1"}, {"id": "keyless", **asked}]
    write_rows(questions, rows)
    url = serve(questions)
    page = look(url)
    press(page, "f")
    for span in ("500-600", "1-600"):
        page.fill("#new-answer", span)
        press(page, "Control+Enter")
        assert "runs from 0 to 2 s" in page.inner_text("#message")
    page.fill("#new-answer", "1-2")
    press(page, "Control+Enter", "f")
    page.fill("#new-question", "Who?")
    press(page, "Control+Enter")
    span, keyless = read_rows(questions)
    assert span["answer"] == [1, 2]
    assert keyless == rows[1] | {"question": "Who?", "kind": "open", "review": "fixed"}


def test_the_marked_frames_are_those_that_a_run_sends(serve, look, questions, tmp_path):
    with Server() as server:
        write_rows(questions, read_rows(questions)[:1])
        questions.with_name("benchmark.toml").write_text("[protocol]\nframes = 6\nmax_side = 96")
        options = {"model": "openai/any", "base_url": server.url}
        crosslens.run("custom", data=questions, out=tmp_path / "run", **options)
    url = serve(questions)
    page = look(url)
    assert page.locator(".lane .tick").count() == 6
    press(page, "]")
    assert (frames_in_view(page), page.locator(".tile.sent").count()) == ([(0, 9), (1, 9)], 2)
    press(page, ".")
    assert (frames_in_view(page)[0], page.locator(".tile.sent").count()) == ((0, 10), 0)
    press(page, "m")
    page.wait_for_selector("#sent img")
    sources = page.locator("#sent img").evaluate_all("all => all.map(image => image.src)")
    assert list(map(decode, sources)) == server.requests[0].images


def test_a_model_that_disagrees_with_a_draft_is_shown(serve, look, questions):
    rows = read_rows(questions)
    for row, chosen in zip(rows, (["north", "north"], ["west", "east"]), strict=False):
        row["provenance"] = {"format": 1, "answers_with_all_videos": chosen}
    write_rows(questions, rows)
    url = serve(questions)
    page = look(url, "status=disputed")
    assert page.locator("#list b").all_inner_texts() == ["q1"]
    assert "in 1 of 2 tries. It chose “west”" in page.inner_text("#check")


def test_decisions_that_version_0_1_0_stored_open_whole(serve, look, stored):
    shutil.copytree(Path(__file__).with_name("reviewed-by-0.1.0"), stored, dirs_exist_ok=True)
    files = {path: path.read_bytes() for path in stored.glob("*.jsonl")}
    accepted, rejected, fixed, _, _ = (id for id, _ in verdicts(stored))
    result = crosslens.verify(stored)
    assert (result.accepted, result.rejected, result.fixed) == (1, 1, {fixed: ""})
    url = serve(stored)
    page = look(url, f"q={rejected}")
    assert page.inner_text("#tally").endswith("reviewed: 1 accepted, 1 fixed, 1 rejected")
    assert files == {path: path.read_bytes() for path in files}
    for id in (rejected, accepted, fixed):
        click(page, f"#list a:has(b:text-is('{id}'))")
        click(page, "#take-back")
    assert read_rows(stored / "questions.jsonl") == read_rows(
        STORED / "0.1.0/generated/questions.jsonl"
    )


def test_only_its_own_page_is_served_or_obeyed(questions):
    before = questions.read_bytes()
    with crosslens.review(questions) as served:
        url = served.url
        assert url.startswith("http://127.0.0.1:")
        move = {"verb": "reject", "id": "q0", "seen": call(url, "question?id=q0")[1]["seen"]}
        for path in ("/", "/state", f"/{'0' * 32}/state"):
            assert call(url, path)[0] == 403
        for headers in (
            {"Host": "other.test"},
            {"Origin": "http://other.test"},
            {"Origin": "null"},
        ):
            assert call(url, "state", **headers)[0] == 403
            assert call(url, "decisions", move, **headers)[0] == 403
            assert call(url, "changes", {"before": [], "after": []}, **headers)[0] == 403
        for path in ("cam0.mp4", "questions.jsonl", "../questions.jsonl", "decisions"):
            assert call(url, path)[0] == 404
        stretch = "start=0&step=1&side=64&count="
        assert call(url, f"frames?video={questions.parent}/cam0.mp4&{stretch}1")[0] == 400
        key = call(url, "footage?id=q0")[1]["cameras"][0]["video"]
        assert [call(url, f"frames?video={key}&{stretch}{n}")[0] for n in (1, 10**9)] == [200, 400]
        assert call(url, "decisions", {"verb": "delete"})[0] == 400
        assert call(url, "decisions", move | {"seen": "earlier"})[1]["conflict"]
        assert questions.read_bytes() == before

        tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
        assert call(url, "decisions", move, **tunnel) == (200, {"id": "q0", "status": "rejected"})


def test_a_hangup_ends_the_command_with_crossviews_layout_up_to_date(tmp_path, takes_signals):
    options = {"scenes": 2, "render": False, "families": "temporal=4", "crossview": True}
    crosslens.generate("simulated", out=tmp_path, **options)
    rows = read_rows(tmp_path / "questions.jsonl")
    with subprocess.Popen([*COMMAND, "review", tmp_path], stdout=subprocess.PIPE, text=True) as run:
        try:
            url, id = run.stdout.readline().split()[2], rows[0]["id"]
            _, sheet = call(url, f"question?id={id}")
            call(url, "decisions", {"verb": "reject", "id": id, "seen": sheet["seen"]})
        finally:
            run.send_signal(signal.SIGHUP)
    assert run.returncode == 0
    layout = json.loads((tmp_path / "crossview/simulated/qa_temporal.json").read_text())
    assert [item["stsg_metadata"]["id"] for item in layout] == [row["id"] for row in rows[1:]]
