"""The report's pages, in Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

import crosslens
from crosslens.reporting.report.entries import OUTCOMES
from tests.support.browser import DESKTOP, PHONE, browser, scrolls_sideways, visit  # noqa: F401
from tests.support.jobs import id_in, looking, read_rows, write_questions, write_rows
from tests.support.reports import asked, imported, write_quiz
from tests.support.server import completion, error

MARKUP = '<img src=x onerror="alert(1)"></script>{{7*7}}' + "W" * 80


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The first run errs on q0 and q3, and the second always says A. q5 is free text."""
    folder = tmp_path_factory.mktemp("report")
    data = write_questions(folder / "doors", 6, 2)
    rows = read_rows(data)
    rows[0]["videos"][1] = {"path": "cam1.mp4", "name": "Yard", "offset": 0.95}
    rows[2] |= {"task": MARKUP, "tags": {MARKUP: MARKUP, "__proto__": "x"}}
    rows[2]["question"] += MARKUP
    rows[2]["options"][1] = MARKUP
    rows[2]["videos"][0] = {"path": "cam0.mp4", "name": MARKUP}
    rows[5] |= {"options": [], "kind": "open", "answer": "the east one"}
    write_rows(data, rows)

    def first(request):
        if request.model == "judge":
            return json.dumps({"correct": False, "reason": f"Not east. {MARKUP}"})
        return completion(f"Answer: {looking(request)}", reasoning=f"Pondering {id_in(request)}")

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSLENS_CACHE", str(folder / "cache"))
        runs = [
            asked(data, folder / "a", first, "openai/seer", frames=6, judge="openai/judge"),
            imported(
                data, folder / "b", {f"q{n}": f"{MARKUP}\nAnswer: A" for n in range(6)}, MARKUP
            ),
            imported(write_quiz(folder / "many.jsonl", 300), folder / "c", {"q299": "A"}),
        ]
        crosslens.report(runs, out=folder / "site")
    return folder / "site"


def listed(page):
    return page.locator("#list a small span")


def test_from_the_front_page_to_the_frames(site, visit):  # noqa: F811
    page = visit(site / "index.html")
    page.get_by_role("heading", name="doors").get_by_role("link").click()
    page.locator("#outcomes tbody tr").first.get_by_role("link").nth(1).click()
    expect(listed(page)).to_have_text(["q0", "q3", "q5"])
    expect(page.locator(".outcome")).to_have_text(["wrong", "right"])
    expect(page.locator(".answer").first).to_contain_text("Pondering q0")
    expect(page.locator(".answer dd").first).to_have_text("B")
    expect(page.locator(".options .key span")).to_have_text("north")
    expect(page.locator(".prompt pre")).to_contain_text("Item q0")
    expect(page.locator("#question")).to_contain_text("its replies were imported")

    # The yard's camera started later, so its first frame stands under the other's second.
    thumbs = page.locator(".thumb")
    expect(thumbs).to_have_text(["0 s", "0.9 s", "1.9 s", "0.95 s", "1.85 s", "2.85 s"])
    assert thumbs.nth(1).bounding_box()["x"] == thumbs.nth(3).bounding_box()["x"]
    thumbs.first.click()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#zoom p")).to_contain_text("frame 9 of cam0.mp4")
    expect(page.locator("#zoom img")).to_have_js_property("naturalWidth", 128)
    expect(page.locator("#zoom p")).to_contain_text("as sent, 128 × 96 px")
    assert page.locator("#zoom img").bounding_box()["width"] == 128  # not stretched
    page.go_back()
    expect(page.locator("#zoom")).to_be_hidden()
    expect(page.locator("#question .steps b")).to_have_text("q0")
    thumbs.first.click()
    page.keyboard.press("Escape")
    page.wait_for_function("() => !history.state")
    page.go_back()
    expect(page.locator(".verdict-line")).to_be_visible()


def test_search_filters_keys_and_links(site, visit):  # noqa: F811
    page = visit(site / "questions-doors.html")
    current = page.locator("#question .steps b")
    expect(current).to_have_text("q0")
    for key in "jjjjjjk":
        page.keyboard.press(key)
    expect(current).to_have_text("q4")
    page.keyboard.press("/")
    page.keyboard.type("PONDERING q5")
    expect(page.locator("#count")).to_have_text("0 of 6 questions")
    page.get_by_label("Search the replies too").check()
    expect(page.locator(".verdict")).to_contain_text("Not east.")
    page.get_by_role("button", name="Clear").click()
    expect(listed(page)).to_have_count(6)
    page.select_option("[name=outcome]", "split")
    page.select_option("[name='by.task']", "odd")
    expect(listed(page)).to_have_text(["q1"])
    page.reload()
    expect(listed(page)).to_have_text(["q1"])


def test_only_what_is_looked_at_is_loaded(site, visit):  # noqa: F811
    page = visit(site / "questions-many.html")
    expect(page.locator(".outcome")).to_have_text("failed")
    page.goto(f"{page.url}#q=q299")
    expect(page.locator(".outcome")).to_have_text("right")
    expect(page.locator("#list [aria-current]")).to_be_in_viewport()
    loaded = page.locator("script[src*=replies]").evaluate_all("all => all.map(s => s.src.at(-4))")
    assert loaded == ["0", "4"]
    page.goto(page.url.replace("q299", "nothing"))
    expect(page.locator("#question")).to_contain_text("There is no question nothing")


def test_markup_stays_text_and_fits_a_phone(site, visit):  # noqa: F811
    page = visit(site / "index.html", viewport=PHONE, color_scheme="dark")
    for name in (
        "index.html",
        "scores-doors.html",
        "questions-doors.html",
        "questions-doors.html#q=q2",
    ):
        page.goto(f"{site.as_uri()}/{name}")
        expect(page.locator("#question h2" if "#" in name else "main")).to_be_visible()
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("img[src=x]").count() == 0 and not scrolls_sideways(page)
    expect(page.locator("#list")).to_be_hidden()
    page.get_by_role("button", name="List").click()
    expect(page.locator("#list")).to_be_visible()


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """A rotated run of 60 questions, in which 19 fail with messages that differ in a number."""
    folder = tmp_path_factory.mktemp("troubled")
    texts = {
        50: "Is the cat here?",
        51: "Identification of cats",
        52: "A red van",
        53: "van, red",
        54: "黑猫在哪",
    }
    data = write_quiz(
        folder / "quiz.jsonl", 60,
        question=lambda n: f"Item q{n}: {texts.get(n, 'which?')}", task=lambda n: f"task {n % 12}",
    )  # fmt: skip

    def script(request):
        number = int(id_in(request)[1:])
        if number in range(0, 3 * 19, 3):
            return error(400, f"Saw {7000 + number} of the things, in request r{number}x.")
        return "Hmm." if number == 19 else "A"

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSLENS_CACHE", str(folder / "cache"))
        run = asked(data, folder / "run", script, blind=True, rotate=True)
        crosslens.report(run, out=folder / "site")
    return folder / "site"


def test_a_clear_difference_is_on_the_first_screen(tmp_path, visit):  # noqa: F811
    quiz = write_quiz(tmp_path / "quiz.jsonl", 600, task=lambda n: ["near", "far"][n % 2])
    old = {f"q{n}": "AB"[n >= 300] for n in range(600)}
    new = old | {f"q{n}": "A" for n in range(301, 367, 2)}
    runs = [
        imported(quiz, tmp_path / name, own, name) for name, own in (("old", old), ("new", new))
    ]
    index = crosslens.report(runs, out=tmp_path / "site").index
    for viewport in (DESKTOP, PHONE):
        page = visit(index, viewport)
        expect(page.locator(".verdict-line")).to_have_text(
            "new is better than old by 5.5 points overall."
        )
        expect(page.locator(".said")).to_contain_text(
            "p < 0.001). new is clearly ahead on far (+11.0)."
        )
        expect(page.locator(".gap b")).to_have_text(["+5.5", "+11.0", "+0.0"])
        expect(page.locator(".gaps")).to_be_in_viewport(ratio=1)
        assert not scrolls_sideways(page)


def test_failures_that_differ_in_their_numbers_are_one_reason(troubled, visit):  # noqa: F811
    page = visit(troubled / "index.html")
    reasons = page.get_by_role("region", name="Reasons on quiz").locator("tbody tr")
    expect(reasons).to_have_count(1)
    expect(reasons).to_contain_text("Saw … of the things, in request ….")
    reasons.get_by_role("link", name=str(19 * 4)).click()
    expect(page.locator("#count")).to_contain_text(f"{19 * 4} of 240 questions")
    page.goto(f"{troubled.as_uri()}/questions.html#search=7018")
    expect(listed(page)).to_have_text(["q18"])


def test_search_takes_whole_words_and_phrases(troubled, visit):  # noqa: F811
    page = visit(troubled / "questions.html")
    for words, found in [
        ("CAT", ["q50"]), ("cat*", ["q50", "q51"]), ("red van", ["q52", "q53"]),
        ('"red van"', ["q52"]), ("“a red", ["q52"]), ("猫", ["q54"]), ("here? (", []),
    ]:  # fmt: skip
        page.fill("#search", words)
        expect(listed(page)).to_have_text(found)


def test_links_and_back_keep_their_place_on_a_phone(troubled, visit):  # noqa: F811
    page = visit(troubled / "index.html", PHONE)
    page.goto(f"{troubled.as_uri()}/questions.html#outcome=failed")
    expect(page.locator("[name=outcome]")).to_be_visible()
    expect(page.locator("#filters summary")).to_contain_text("outcome: failed")
    page.select_option("[name='by.task']", "task 0")
    expect(listed(page)).to_have_text(["q0", "q12", "q24", "q36", "q48"])
    page.go_back()
    expect(listed(page)).to_have_count(19)

    last = page.locator("#list a").last
    for leave in (page.get_by_role("button", name="List").click, page.go_back):
        last.scroll_into_view_if_needed()
        place = last.bounding_box()["y"]
        last.click()
        expect(page.locator("#question h2")).to_be_visible()
        leave()
        expect(last).to_be_in_viewport()
        assert page.evaluate("scrollY") > 500 and last.bounding_box()["y"] == place


def test_rotations_wide_tables_and_marks_explain_themselves(troubled, visit):  # noqa: F811
    page = visit(troubled / "index.html", PHONE)
    more = page.locator("#scores .more-columns")
    expect(more).to_have_text(re.compile(r"\d+ more columns →"))
    more.click()
    assert page.locator("#scores .scroll").evaluate("box => box.scrollLeft") > 0
    page.locator("#charts a", has_text="task 3").click()
    expect(page.locator("#count")).to_have_text("5 of 60 questions")
    page.get_by_label("List the rotated copies too").check()
    expect(listed(page)).to_have_count(20)
    expect(page.locator("#legend span")).to_have_text(
        ["✓right", "✕wrong", "?unreadable", "!failed"]
    )
    signs = page.evaluate("Object.keys(index.colours).map((outcome) => SIGNS[outcome])")
    assert len(set(filter(None, signs))) == len(OUTCOMES)


def test_the_prompt_page_gives_the_prompts_times(tmp_path, visit):  # noqa: F811
    data = write_questions(tmp_path, 1, 2)
    rows = read_rows(data)
    rows[0]["videos"][1] = {"path": "cam1.mp4", "name": "Yard", "offset": 30}
    crosslens.check("custom", data=write_rows(data, rows), frames=4, page=tmp_path / "p.html")
    captions = visit(tmp_path / "p.html").locator("figcaption")
    expect(captions.nth(2)).to_have_text("Yard, 30.00 s (frame 0, 0.00 s into its file)")


def test_many_runs_with_long_names_fit_a_phone_and_hide_no_row(tmp_path, visit):  # noqa: F811
    quiz = write_quiz(tmp_path / "quiz.jsonl", 4)
    replies = {f"q{n}": "A" for n in range(4)}
    name = "Llama-4-Maverick-17B-128E-Instruct-FP8-merged-with-a-long-tail"
    runs = [imported(quiz, tmp_path / f"r{n}", replies, f"{name}-{n}") for n in range(16)]
    crosslens.report(runs, out=tmp_path / "site")

    page = visit(tmp_path / "site/index.html", viewport=PHONE)

    ends = page.locator(".bars p").evaluate_all(
        "all => all.map(p => p.getBoundingClientRect().right)"
    )
    assert len(ends) >= 16 and max(ends) < PHONE["width"] and not scrolls_sideways(page)
    box, is_cut = page.locator("#scores .scroll"), "box => box.scrollHeight > box.clientHeight"
    assert box.evaluate(is_cut) and not page.locator("#paper .scroll").evaluate(is_cut)
    page.locator("#scores").get_by_role("button", name="Show all 18 rows").click()
    assert not box.evaluate(is_cut)

    page = visit(tmp_path / "site/questions.html", viewport=PHONE)
    page.locator("#list a").first.click()
    expect(page.locator(".options .key")).to_contain_text("16 runs")
    expect(page.locator(".options .key")).to_be_visible()
    # Found and measured in one step, since the click draws the question anew.
    assert 0 < page.evaluate("document.querySelector('.options .key').offsetHeight") < 50
    assert not scrolls_sideways(page)
