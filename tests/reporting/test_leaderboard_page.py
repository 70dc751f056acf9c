"""The leaderboard's page, in Chromium."""

import pytest

from crosslens import leaderboard_add, leaderboard_build
from tests.support.boards import edited, quiz_run, write_quiz
from tests.support.browser import PHONE, browser, scrolls_sideways, visit  # noqa: F401

MARKUP = '<img src=x onerror="alert(1)"></script>{{7*7}}' + "W" * 80


@pytest.fixture
def site(tmp_path):
    quiz = write_quiz(tmp_path / "board")
    quiz.write_text(quiz.read_text().replace('"odd"', '"<b>odd</b>"'))
    leaderboard_add(quiz_run(quiz, "Beta-72B", "AAAAAAAA"), data=quiz)
    leaderboard_add(quiz_run(quiz, "Alpha-9B", "BABABABA"), data=quiz)
    leaderboard_add(
        quiz_run(quiz, "m", "ABBBBBBB", frames=2), data=quiz, display=MARKUP, slug="markup",
        hf_url='https://example.org/"onmouseover="alert(1)',
    )  # fmt: skip
    with edited(quiz.parent / "results/leaderboard/models.json") as registry:
        registry["title"] = "Doors & <halls>"
    leaderboard_build("custom", data=quiz, out=tmp_path / "site")
    return tmp_path / "site/index.html"


def names(page):
    return [text[:4] for text in page.locator("tbody th").all_inner_texts()]


def test_it_sorts_by_mouse_and_keyboard_and_markup_stays_text(visit, site):  # noqa: F811
    page = visit(site)
    assert names(page) == ["Beta", "Alph", "<img"]
    page.get_by_role("button", name="even").click()
    assert names(page) == ["Beta", "<img", "Alph"]
    size = page.get_by_role("button", name="Size")
    size.press("Enter")
    assert names(page) == ["Beta", "Alph", "<img"]
    size.press("Space")
    assert names(page) == ["Alph", "Beta", "<img"]  # by number, and an unknown size stays last
    assert page.locator("th[aria-sort=ascending]").all_inner_texts() == ["Size"]

    assert page.locator("h1").inner_text() == "Doors & <halls>"
    assert MARKUP in page.locator("tbody").inner_text()
    assert page.locator("main img, main b, [onmouseover]").count() == 0
    assert "2 different protocols" in page.locator(".notice").inner_text()
    page.get_by_role("link", name="Protocol B").click()
    assert "frames\n2" in page.locator(":target").inner_text()


def test_a_phone_in_the_dark_shows_each_name_with_its_score(visit, site):  # noqa: F811
    page = visit(site, PHONE, color_scheme="dark")
    assert not scrolls_sideways(page)
    box = page.locator("td.main").first.bounding_box()
    assert box["x"] + box["width"] <= PHONE["width"]
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 20, 24)"
    page.locator("#protocol-A").scroll_into_view_if_needed()
    assert "answers read by\ncrosslens's rules, version" in page.locator("#protocol-A").inner_text()


def test_published_rows_show_their_own_protocols_and_sources(visit, tmp_path):  # noqa: F811
    leaderboard_build("crossvid", data=tmp_path, out=tmp_path)
    page = visit(tmp_path / "index.html")
    rows = page.locator("tbody tr")
    assert rows.count() == rows.get_by_role("link", name="published").count() == 23
    letters = {
        name: rows.filter(has_text=name).locator(".protocol").inner_text()
        for name in ("LLaVA-OV-72B", "ERNIE", "Qwen2.5-VL-7B", "Qwen2.5-VL-72B")
    }
    assert len(set(letters.values())) == 3 and letters["Qwen2.5-VL-7B"] == letters["Qwen2.5-VL-72B"]
    card = page.locator(f"#protocol-{letters['ERNIE']}")
    assert "frames\n440" in card.inner_text()
    source = card.get_by_role("link", name="arXiv")
    assert source.get_attribute("href") == "https://arxiv.org/abs/2511.12263"
