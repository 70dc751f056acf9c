"""One number: a count, or a real number."""

import re
from collections.abc import Iterator
from functools import cached_property

from crosslens.core import Answer
from crosslens.scoring.readers import cues
from crosslens.scoring.readers.cues import pattern, words
from crosslens.scoring.readers.numerals import DATE, with_digits
from crosslens.scoring.readers.reader import UNCLEAR, UNUSABLE, Reader, Reading
from crosslens.scoring.readers.text import content_words, find_asking, sentences, unquote

_MOST_DIGITS = 15
_PART = "@"
"""It stands for a name such as "camera 2". What is said of one part is not yet the total."""

_VIEW = r"(?:camera|cam|view|video|clip|frame|image|segment|angle|feed)"
_NAME = pattern(
    rf"(?:\b(?:{_VIEW}|step|person|object|id|track|figure|row|model)|摄像头|视频|视角|片段|#) ?#?"
    rf"\d++(?!\.\d| times?\b)|\b{_VIEW}s \d++(?:(?:,? and |, ?|-| to )\d++)++|第 ?\d++"
    rf"|\b{_VIEW} (?-i:[A-Z])\b|(?<!\d[ -])\b(?:front|rear|back|left|right|first|second|third"
    rf"|other|each) {_VIEW}\b"
)
_DIGITS = r"(?:\d{1,3}(?:,\d{3}\b){1,4}|\d++|(?=\.\d))(?:\.\d++)?+"
_BOUND = r"(?:at least|at most|than|over|under|above|below|up to|between|within|exceed\w*)"
_NUMBER = pattern(
    rf"(?P<hedge>(?:^\W*|\b(?:there \w+|see|count)\s)(?:\w+ (?=than))?{_BOUND} )?"
    rf"(?P<given>\b(?:{_BOUND}|the|these|those|both|first|last|other|not|out of|per|every) "
    r"(?:or equal to )?|\^ ?-?)?"
    rf"(?P<sign>(?<![\w)])(?<![\d)] )-)?(?<![\w./])(?P<digits>{_DIGITS})(?!st|nd|rd|th|d\b|-[a-z])"
    rf"(?:/(?P<divisor>[1-9]\d{{0,9}})|(?:e| ?× ?10 ?\^ ?)(?P<power>[-+]?\d\d?)\b)?"
    rf"(?P<range>(?:,? ?(?:or|to|~|或者?|到|至|(?:or )?(?:maybe|possibly|perhaps)) ?|[-:]"
    rf"|(?(given) and |(?(hedge) and |(?!)))){_DIGITS}| or more|\+(?! ?\d))?"
    rf"(?P<views>(?=(?: of the| \w+)? {_VIEW}s?\b| ?个(?:摄像头|视角|视频)))?"
)
_LIST_NUMBER = pattern(r"^\d{1,2}[.)] (?=\w.*\n+\d{1,2}[.)] )|(?<=\n)\d{1,2}[.)] (?=\w)")
_MEASURE = pattern(
    r"\b\d++(?::\d\d)++|\b(?:in|from|since|year|after|before) (?:(?:19|20)\d\d\b(?: to )?)+"
    r"|(?<![\d.])[\d.]++(?: ?(?:-|to|and) ?[\d.]++)?[ -]?"
    r"(?P<unit>(?:s|secs?|seconds?|minutes?|fps|m|meters?|metres?)\b|[%°秒])"
)
_NOTHING = words(
    r"none(?! of the (?:\w+ )?(?:options|choices|above))|nobody|never|(?:not|\w+n't) (?:\w+ )?any"
    r"|(?<!with )no(?= (?!(?:video|image|frame|footage|way|idea|solution|answer)"
    r"|\w+ (?:\w+ )?provided)\w)",
    "没有",
)
_TOTAL = r"(?:total\w*|altogether|in all|combined|distinct|unique|different|共有?|总计?|合计)"
_ROUGHLY = r"(?: (?:about|around|approximately|roughly|only|exactly|just|now))*"
_AFTER_IS = pattern(rf"(?<!there )\b(?:{cues.IS}|equals?|get|all){_ROUGHLY}:?\W*$")
_AFTER_TOTAL = pattern(rf"{_TOTAL}(?:[^\d,]{{0,60}}(?:\b(?:of|{cues.IS}|to)|:))?{_ROUGHLY}\W*$")
_BEFORE_TOTAL = pattern(rf" ?{_TOTAL}|[^\d,;:]{{0,40}} (?:in total|in all|altogether|total\W*$)")
_BREAKDOWN = pattern(
    r"[:;(]| - |,? (?=including|namely)|, (?=with|which|\d+ (?:in|on|at|of|from)\b)"
)


class NumberReader(Reader):
    fields = r"(?:total|final)?[_ ]?(?:count|number)|total|result|value"
    alone = pattern(r"[\"'(\[]*-?[\d.,]+[\"')\].!]*")
    settles = pattern(
        r"(?:^[ ,:]*|\b(?:are|is|it's|be|count|see|make that|only) )\d++(?! of| is| was)"
    )

    def read_bare(self, reply: str) -> Answer | None:
        is_bare = len(reply) <= _MOST_DIGITS and re.fullmatch(r"[0-9]+(?:\.[0-9]+)?", reply)
        value = self.convert(float(reply)) if is_bare else None
        return value if isinstance(value, float | int) else None

    def convert(self, value: float) -> Reading:
        return value

    def prepare(self, text: str) -> str:
        text = DATE.sub(" ", with_digits(unquote(text)))
        return _NAME.sub(_PART, _LIST_NUMBER.sub("", text))

    def read_statement(self, text: str) -> Reading:
        claim = cues.before_reasons("".join(sentences(text)[:1]))
        first = _NUMBER.match(claim)
        if first and not first["given"] and "=" not in claim:
            return self._read_number(first)
        return None if ":" in claim else self.read_sentence(claim)  # a colon opens a breakdown

    def read_sentence(self, sentence: str) -> Reading:
        main = re.sub(r"\([^()=]*\)", "", cues.before_reasons(sentence))
        numbers = self._find_numbers(main) or self._find_numbers(sentence)
        for chosen in (numbers, *_narrow(numbers)):
            if len({number["digits"] for number in chosen}) == 1:
                return self._read_number(chosen[0])
        return UNCLEAR if numbers else None

    def read_conclusion(self, sentence: str) -> Reading:
        reading = super().read_conclusion(sentence)
        whole = cues.last_clause(re.split(_TOTAL, sentence, flags=re.IGNORECASE)[0])
        if reading is None and _PART not in whole and re.search(f"(?i){_TOTAL}|=", sentence):
            return self.read_sentence(sentence)
        return reading

    def read_prose(self, text: str) -> Reading:
        """A sentence that repeats far more of the question makes all before it mere working."""
        parts, most, start = sentences(text), 0, 0
        for at, part in enumerate(parts if self.question else ()):
            if _PART not in part and self._find_numbers(cues.find_claim(part)):
                echoes = self._count_echoes(part)
                start, most = at if most and echoes > 1.5 * most else start, max(most, echoes)
        return super().read_prose("\n".join(parts[start:]))

    def read_details(self, parts: list[str], claims: dict[int, Reading]) -> Reading:
        """Claims about one view each, or that open alike and differ, are steps with no total."""
        steps = {(" ".join(parts[at].split()[:2]), self._count_echoes(parts[at])) for at in claims}
        are_steps = len(steps) == 1 and len(set(map(str, claims.values()))) > 1
        is_partial = len(claims) > 1 and all(_PART in parts[at] for at in claims)
        return None if is_partial or are_steps else super().read_details(parts, claims)

    def weigh(self, parts: list[str], claims: dict[int, Reading], at: int) -> float:
        """Prefer the sentence that repeats more of the question, or that repeats a result."""
        opens = at == min(claims) and _PART not in _BREAKDOWN.split(parts[at])[0]
        is_predicate = any(_AFTER_IS.search(_before(n)) for n in self._find_numbers(parts[at]))
        shared = self._count_echoes(parts[at])
        if not opens and (_PART in parts[at] or not (is_predicate or shared)):
            return 0
        is_repeated = not opens and list(claims.values()).count(claims[at]) > 1
        return shared + (1 if at == 0 else 0.5 if opens else 0.75) + is_repeated * is_predicate

    def _count_echoes(self, sentence: str) -> int:
        return len(set(content_words(find_asking(self.question))) & set(content_words(sentence)))

    @cached_property
    def _asked(self) -> set[tuple[str, ...]]:
        text = with_digits(self.question)
        return {phrase for number in _NUMBER.finditer(text) for phrase in _list_phrases(number)}

    def _find_numbers(self, text: str) -> list[re.Match[str]]:
        """Find the candidates. Numbers of cameras or frames count only if there are no others."""
        numbers = [
            number
            for number in _NUMBER.finditer(text[:2000])
            if not number["given"]
            and (_AFTER_IS.search(_before(number)) or self._asked.isdisjoint(_list_phrases(number)))
        ]
        is_setting = re.match(r"(?i)\W*(?:between|over|within) ", text)  # Over 3 days, 2 vans came.
        return [
            n for n in numbers if n["views"] is None and (n.start() or not is_setting)
        ] or numbers

    def _read_number(self, number: re.Match[str]) -> Reading:
        if number["hedge"] or number["range"] or len(number["digits"]) > 2 * _MOST_DIGITS:
            return UNUSABLE
        written = f"{number['sign'] or ''}{number['digits']}e{number['power'] or 0}"
        return self.convert(float(written.replace(",", "")) / int(number["divisor"] or 1))


class CountReader(NumberReader):
    def convert(self, value: float) -> Reading:
        return int(value) if value.is_integer() and 0 <= value < 10**_MOST_DIGITS else UNUSABLE

    def prepare(self, text: str) -> str:
        """Also take out times and measures, unless they were asked for, and read "none" as 0."""
        asked = re.findall(r"(?i)how many (\w+)", self.question)
        text = _MEASURE.sub(lambda m: m[0] if m["unit"] in asked else " ", super().prepare(text))
        has_no_number = not self._find_numbers(text)
        parts = sentences(text)
        for at, part in enumerate(parts):
            sums_up = cues.CONCLUDES.search(part) or cues.STATES.search(part)
            if (sums_up or (has_no_number and not at)) and not self._find_numbers(part):
                parts[at] = part if cues.DECLINES.search(part) else _NOTHING.sub(" 0 ", part, 1)
        return "\n".join(parts)


def _narrow(numbers: list[re.Match[str]]) -> Iterator[list[re.Match[str]]]:
    """Yield the numbers of a sentence that bear each sign of a result, from the strongest."""
    yield [n for n in numbers if re.search(r"[=≈][^=≈\d]*$", _before(n))][-1:]
    lone = [n for n in numbers if not re.match(r"(?:,|[^,:;(]{0,30} and) \d", _after(n))]
    yield [n for n in lone if _AFTER_TOTAL.search(_before(n)) or _BEFORE_TOTAL.match(_after(n))]
    yield [n for n in numbers if n.start() < len(_BREAKDOWN.split(n.string, maxsplit=1)[0])]
    yield [n for n in lone if _AFTER_IS.search(_before(n))]


def _before(number: re.Match[str]) -> str:
    return number.string[max(0, number.start() - 100) : number.start()]


def _after(number: re.Match[str]) -> str:
    return number.string[number.end() : number.end() + 100]


def _list_phrases(number: re.Match[str]) -> list[tuple[str, ...]]:
    """Return a number with the two words before it, and with the word after it."""
    before, after = _before(number).lower().split()[-2:], re.findall(r"^ ?\w+", _after(number))
    return [(number["digits"], *near) for near in (before, after) if near]
