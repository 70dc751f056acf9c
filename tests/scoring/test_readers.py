import doctest
import json
import random
import tomllib
from pathlib import Path

import pytest

from crosslens.core import InputError
from crosslens.scoring.readers import MAX_REPLY_CHARS, json_in, read_answer, visible_text

STYLES = tomllib.loads(Path(__file__).with_name("reply_styles.toml").read_text("utf-8"))["set"]
OPTIONS = ["The courier", "The guard", "A child", "Nobody at all"]
KINDS = ["choice", "multi", "order", "interval", "count", "number", "moment", "yes_no"]


@pytest.mark.parametrize("style", STYLES, ids=lambda style: style["kind"])
def test_reply_styles(style):
    expected = {reply: None if answer == "" else answer for reply, answer in style["cases"]}
    asked = style["kind"], style.get("options", ()), style.get("n")
    question = style.get("question", "")
    assert {reply: read_answer(reply, *asked, question=question) for reply in expected} == expected


@pytest.mark.parametrize("name", ["real", "written"])
def test_labelled_replies(shared, name):
    lines = (shared / "replies" / f"{name}.jsonl").read_text("utf-8").strip().split("\n")
    rows = [json.loads(line) for line in lines]
    read = [read_answer(row["reply"], row["kind"], row["options"], row.get("n")) for row in rows]
    misses = [got for got, row in zip(read, rows, strict=True) if got != row["expected"]]
    assert len(misses) <= 0.03 * len(rows)
    assert [got for got in misses if got is not None] == []


def drawn(kind, rng):
    """An answer, and one way to write it."""
    if kind == "choice":
        letter = rng.choice("ABCD")
        text = OPTIONS["ABCD".index(letter)]
        return letter, rng.choice([letter, f"({letter})", f"{letter}. {text}", text])
    if kind == "multi":
        letters = rng.sample("ABCD", rng.randint(1, 4))
        return "".join(sorted(letters)), rng.choice(["", ", ", " and ", "/"]).join(letters)
    if kind == "order":
        order = rng.sample(range(1, 6), 5)
        return order, rng.choice(["->", " → ", ", ", "-", " "]).join(map(str, order))
    if kind == "interval":
        start, end = sorted(rng.sample(range(3000), 2))
        clock = f"{start // 60}:{start % 60:02} - {end // 60}:{end % 60:02}"
        return [start, end], rng.choice([f"{start},{end}", f"{start} s to {end} s", clock])
    if kind == "number":
        number = rng.randrange(10_000) / 100
        return number, rng.choice([f"{number}", f"about {number} m"])
    if kind == "moment":
        time = rng.randrange(3000)
        return time, rng.choice([f"{time}", f"{time} s", f"{time // 60}:{time % 60:02}"])
    if kind == "yes_no":
        word = rng.choice(["yes", "no"])
        return word, rng.choice([word, f"{word.title()}, it seems"])
    count = rng.randrange(200)
    return count, rng.choice([f"{count}", f"{count} people"])


WRAPPINGS = [
    "{}",
    "**{}**",
    "Answer: {}",
    "The final answer is {}.",
    "$\\boxed{{{}}}$",
    "<answer>{}</answer>",
    "答案：{}",
    '```json\n{{"reason": "The answer is {other}, one might say.", "answer": "{}"}}\n```',
    "<think>The answer is {other}.</think>\n{}",
    "Perhaps {other}.</think>{}<|im_end|>",
    "Answer: {other}\nNo, that mixes up the clips.\nFinal answer: {}",
]


@pytest.mark.parametrize("kind", KINDS)
def test_an_answer_survives_every_wrapping(kind):
    rng = random.Random(0)
    options = OPTIONS if kind in ("choice", "multi") else ()
    for wrapping in WRAPPINGS * 20:
        (answer, written), (_, other) = drawn(kind, rng), drawn(kind, rng)
        reply = wrapping.format(written, other=other)
        assert read_answer(reply, kind, options, 5) == answer, reply
        assert read_answer(f"<think>{written}", kind, options, 5) is None


def test_noise_gives_none_or_a_well_formed_answer():
    rng = random.Random(1)
    replies = [reply for style in STYLES for reply, _ in style["cases"]]
    for _ in range(800):
        pieces = (rng.choice(replies) for _ in range(rng.randint(1, 4)))
        text = "".join(p[rng.randrange(len(p)) :][: rng.randint(1, 40)] for p in pieces)
        read = [read_answer(text, kind, OPTIONS, question=replies[0]) for kind in KINDS]
        choice, multi, order, interval, count, number, moment, word = read
        assert {type(number), type(moment)} <= {float, type(None)}, text
        assert word in (None, "yes", "no"), text
        assert choice in (None, "A", "B", "C", "D"), text
        assert multi is None or multi == "".join(c for c in "ABCD" if c in multi) != "", text
        assert order is None or sorted(order) == [1, 2, 3, 4], text
        assert interval is None or 0 <= interval[0] <= interval[1] < 1e12, text
        assert count is None or (isinstance(count, int) and count >= 0), text


@pytest.mark.timeout(120)
@pytest.mark.parametrize(
    "unit", [" ", "9", "{", '{"a":', "<answer>", "\\frac{", "*", ",", "\u0301"]
)
def test_hostile_repetition_is_unreadable(unit):
    text = unit * (40_000 // len(unit)) + "?"
    assert [read_answer(text, kind, OPTIONS) for kind in KINDS] == [None] * len(KINDS)
    assert json_in(text) is None


def test_the_length_limit_leaves_out_reasoning():
    filler = "." * MAX_REPLY_CHARS
    assert read_answer(f"<think>{filler}</think>Answer: B", "choice", OPTIONS) == "B"
    assert read_answer(f"{filler} Answer: B", "choice", OPTIONS) is None


def test_without_options_any_letter_is_on_offer():
    assert read_answer("The answer is (H).", "choice") == "H"
    assert read_answer("I cannot see it.", "choice") is None
    assert read_answer("Answer: DB", "multi") == "BD"
    assert read_answer("3->1->2", "order") == [3, 1, 2]


def test_the_examples_in_the_docs():
    page = (Path(__file__).parents[2] / "docs" / "reading-answers.md").read_text("utf-8")
    examples = doctest.DocTestParser().get_doctest(page.replace("```", ""), {}, "docs", None, 0)
    assert doctest.DocTestRunner().run(examples) == (0, 4)


def test_a_mistyped_kind_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'interval'"):
        read_answer("1,2", "intervall")


@pytest.mark.parametrize(
    ("reply", "visible"),
    [
        ("A *red* box.", "A *red* box."),
        ("<think>a</think>\nb", "b"),
        ("a</think>b", "b"),
        ("a <think>b</think>c <think>d</think>e", "a c e"),
        ("a <think>b", ""),
        ("b</s>", "b"),
    ],
)
def test_visible_text(reply, visible):
    assert visible_text(reply) == visible


@pytest.mark.parametrize(
    ("reply", "found"),
    [
        ('```json\n{"a": {"b": "}"}}\n```', {"a": {"b": "}"}}),
        ('Like {"a": 1}, or {x}, I say: {"a": 2}.', {"a": 2}),
        ('{"a": {"b": 1}, "c": "cut', None),
        ('<think>{"a": 1}</think>No verdict.', None),
        ("[1, 2]", None),
    ],
)
def test_json_in(reply, found):
    assert json_in(reply) == found
