"""How benchmarks' own code scores a raw reply. Where that code guesses a letter, these give 0."""

import re
from collections.abc import Callable, Iterator, Sequence
from string import ascii_uppercase as LETTERS
from typing import cast

from crosslens.core import Question
from crosslens.scoring.credit import iou, relative_accuracy

Rule = Callable[[Question, str], float | None]

_LEAD_IN = re.compile(
    r"The (?:best|correct) (?:answer|option) is|The answer(?: is)?|Best (?:answer|option):"
)
_ANNOUNCEMENTS = (
    *(f"{words} is" for words in ("answer", "correct option", "best option", "choice")),
    *(f"{words} is" for words in ("the answer", "my answer", "the choice", "my choice")),
    *(f"{rank} {noun} is" for rank in ("correct", "the correct") for noun in ("answer", "choice")),
    *("best answer is", "the best answer is", "the best option is", "the correct option is"),
    *("i choose", "i select", "i pick"),
    *("옵션", "정답은", "답은", "답:", "答案是", "答案为", "选", "答えは"),
)  # fmt: skip
_NUMBER_WORDS = {
    word: value
    for words, values in (
        ("zero one two three four five six seven eight nine ten eleven twelve", range(13)),
        ("thirteen fourteen fifteen sixteen seventeen eighteen nineteen", range(13, 20)),
        ("twenty thirty forty fifty sixty seventy eighty ninety hundred", range(20, 101, 10)),
        ("thousand", [1000]),
    )
    for word, value in zip(words.split(), values, strict=True)
}
_DECIMAL = r"\d+(?:\.\d+)?"
_CLOCK = r"\b\d{1,2}:\d{2}(?::\d{2})?\b"


def _exact(question: Question, reply: str) -> float:
    return float(reply.strip() == str(question.answer))


def _first_character(question: Question, reply: str) -> float:
    return float(reply.strip().upper()[:1] == question.answer)


def _first_capital(question: Question, reply: str) -> float:
    found = re.search("[A-E]", _LEAD_IN.sub("", reply))
    return float(found is not None and found[0] == question.answer)


def _ranked_forms(question: Question, reply: str) -> float:
    """lmms-eval's shared reader ranks the forms that a letter may stand in, and takes the last."""
    text = reply.strip()
    for mark in ",.!?;:'\"":
        text = text.strip(mark)
    bare, text = text.strip(), f" {text} "
    letters = LETTERS[: max(4, len(question.options))]
    after = [at + len(words) for words in _ANNOUNCEMENTS if (at := text.lower().find(words)) >= 0]

    def rank() -> Iterator[list[int]]:
        yield [text.find(bare[0])] if bare and not bare[1:2].isalpha() else []
        yield [text.rfind(bare[-1])] if bare and not bare[-2:-1].isalpha() else []
        yield [text.find(letter, start) for start in after for letter in letters]
        for form in ("({})", "{}.", "{}:", "{})", "{} ", "{}"):
            places = (text.rfind(form.format(letter)) for letter in letters)
            yield [at + form.index("{") for at in places if at >= 0]

    for places in rank():
        if found := [at for at in places if at >= 0 and text[at] in letters]:
            return float(text[max(found)] == question.answer)
    return 0.0


def _mvbench(question: Question, reply: str) -> float:
    text = reply.strip()
    found = re.fullmatch(r"([A-E])\.\s*.+", text, re.IGNORECASE)
    if not found:
        text = re.sub(r"[\n\t]", " ", text)
        is_tight = not re.search(r"\d,\d", text)
        # A mark parts words, unless the reply has it beside a space somewhere: then it vanishes.
        parting = {
            mark: " " * (is_tight and f"{mark} " not in text and f" {mark}" not in text)
            for mark in ';/[]"{}()=+\\_-><@`,?!'
        }
        text = re.sub(r"\.(?!\d)", "", text.translate(str.maketrans(parting)), count=32)
        found = re.search(r"\b([a-e])\b", text.lower())
    return float(found is not None and found[1].upper() == question.answer)


def _egoschema(question: Question, reply: str) -> float:
    for mark in ",.!?;:'":
        reply = reply.strip(mark)
    text = f" {reply} "
    places = [
        (text.rfind(marked), letter)
        for form in ("({})", "{} ", "{}.")
        for letter in LETTERS[:5]
        if (marked := form.format(letter)) in text
    ]
    if not places and len(text.split()) > 5:
        lines = question.option_lines().lower().split("\n")
        places = [
            (text.lower().rfind(line), line[:1].upper()) for line in lines if line in text.lower()
        ]
    return float(bool(places) and min(places)[1] == question.answer)


def _cvbench(question: Question, reply: str) -> float:
    """Its yes-or-no questions get letters here, so the word and its letter both count."""
    found = re.search("[A-D]|YES|NO", _LEAD_IN.sub("", reply), re.IGNORECASE)
    word = question.options[LETTERS.index(str(question.answer))].rstrip(".").upper()
    return float(found is not None and found[0].upper() in (question.answer, word))


def _tempcompass(question: Question, reply: str) -> float:
    """What these rules cannot place, the authors send to GPT-3.5. Without that it is wrong."""
    key = str(question.answer)
    if question.kind == "yes_no":
        return float(reply.lower().startswith(key))
    if "labels" not in question.details:
        return float(reply == key or reply.startswith((f"{key}.", f"{key})")))
    label = question.details["labels"][at := LETTERS.index(key)].rstrip(": ")
    caption, bracketed = question.options[at], reply.split(") ")[1:2]
    names_it = reply.replace(".", "") in (label, label.split()[1])
    return float(names_it or reply == f"{label}: {caption}" or caption in (reply, *bracketed))


def _vsi_bench(question: Question, reply: str) -> float:
    if question.kind == "choice":
        return float(reply.split(" ")[0].rstrip(".").strip().upper() == question.answer)
    number = _find_first_number(reply.lower())
    return 0.0 if number is None else relative_accuracy(number, cast("float", question.answer))


def _find_first_number(text: str) -> float | None:
    words = list(re.finditer("[a-z]+", text))
    first = next((at for at, word in enumerate(words) if word[0] in _NUMBER_WORDS), None)
    digits = re.search(f"-?{_DECIMAL}", text)
    if first is None or (digits and digits.start() < words[first].start()):
        return float(digits[0]) if digits else None
    thousands = rest = 0
    for word in (word[0] for word in words[first:] if word[0] != "and"):
        if (value := _NUMBER_WORDS.get(word)) is None:
            break
        if value == 1000:
            thousands, rest = thousands + max(rest, 1), 0
        else:
            rest = max(rest, 1) * 100 if value == 100 else rest + value
    return float(1000 * thousands + rest)


def _charades(question: Question, reply: str) -> float:
    text = reply.lower().replace("a specific example is : 20.8 - 30.0 seconds", "")
    sentences = re.split(r"[!?\n]", text.replace("to", "-"))
    sentences = [each for each in sentences if re.search("start|end|happen", each)] or sentences
    times = next((found for found in _list_times(sentences) if len(found) > 1), None)
    if times is None:
        return 0.0
    return iou(sorted(map(_count_seconds, times[:2])), cast("list[float]", question.answer))


def _list_times(sentences: Sequence[str]) -> Iterator[Sequence[str]]:
    """Yield the times that each way of looking finds, in the order that they are tried."""

    def find_pair(pattern: str) -> Sequence[str]:
        return next(
            (found.groups() for each in sentences if (found := re.search(pattern, each))), ()
        )

    yield find_pair(rf"({_CLOCK})\s*[–-]\s*({_CLOCK})")
    yield find_pair(rf"({_DECIMAL})\s*[–-]\s*({_DECIMAL})")
    yield [time for each in sentences for time in re.findall(_CLOCK, each)]
    yield [found[0] for each in sentences if (found := re.search(rf"\b{_DECIMAL}\b", each))]
    yield find_pair(rf"({_DECIMAL})\s*s?\s*[–-]\s*({_DECIMAL})")


def _count_seconds(time: str) -> float:
    return sum(float(part) * 60.0**place for place, part in enumerate(reversed(time.split(":"))))


def _only(rule: Rule, *kinds: str) -> Rule:
    return lambda question, reply: rule(question, reply) if question.kind in kinds else None


RULES: dict[str, Rule] = {
    "exact": _only(_exact, "choice", "count", "yes_no", "open"),
    "first character": _only(_first_character, "choice"),
    "first capital": _only(_first_capital, "choice"),
    "lmms-eval": _only(_ranked_forms, "choice"),
    "mvbench": _only(_mvbench, "choice"),
    "egoschema": _only(_egoschema, "choice"),
    "cvbench": _only(_cvbench, "choice"),
    "tempcompass": _only(_tempcompass, "choice", "yes_no"),
    "vsi-bench": _only(_vsi_bench, "choice", "number"),
    "charades-sta": _only(_charades, "interval"),
}
