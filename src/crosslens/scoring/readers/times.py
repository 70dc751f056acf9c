"""Times in seconds: a start and an end, or one moment."""

import re

from crosslens.scoring.readers import cues
from crosslens.scoring.readers.cues import pattern, words
from crosslens.scoring.readers.numbers import NumberReader
from crosslens.scoring.readers.numerals import DATE, with_digits
from crosslens.scoring.readers.reader import UNCLEAR, UNUSABLE, Reader, Reading
from crosslens.scoring.readers.text import unquote

_NUMBER = r"(?<![\d.])\d{1,9}(?:\.\d{1,20})?(?!\.?\d)"
_SECONDS = r"(?:(?:seconds?|secs?|s)\b|秒)"
_MINUTES = r"(?:(?:minutes?|mins?|m)(?![a-z])|分钟?)"
_TIME = rf"({_NUMBER})(?:[ -]?{_SECONDS})?"
_ROUGHLY = r"(?:(?:about|around|approximately|roughly|the|second|t ?=|~|第|约) ?){0,2}"

_DECIMAL_COMMAS = pattern(r"(?<![\d,.])(\d++),(\d++)( ?s? ?(?:-|to|;) ?\d++),(\d++)")
_CLOCK = pattern(
    r"(?<![\d.])(?<!\d:)(?:(\d\d?):)?(\d{1,3}):([0-5]\d(?:\.\d{1,9})?)(?!\d)"
    rf"(?: ?(?:{_SECONDS}|{_MINUTES}))?(?: ?\([^()]{{0,40}}\d[^()]{{0,40}}\))?"
)
_SPOKEN = pattern(
    rf"(?:({_NUMBER}) ?(?:hours?|hrs?|h),? ?(?:and )?)?({_NUMBER})(?:(?= ?(?:-|to|and) ?{_NUMBER}"
    rf" ?{_MINUTES})| ?{_MINUTES}(?:,? ?(?:and )?({_NUMBER}) ?{_SECONDS})?)"
)
_NO_TIME = pattern(  # names such as "frame 3", and amounts such as "2 eggs"
    rf"(?<![-,~])(?<!: ){_NUMBER}(?= (?!{_SECONDS}|{_MINUTES}|(?:to|and|or|in|is|at|as|on|for"
    r"|with|until|till|through|when|where|while|but|because|since|mark|ends?|stops?|respectively)"
    r"\b)(?-i:[a-z]))|\b(?:camera|view|step|segment|video|clip) \d(?![.:,-]?\d| ?(?:s\b|to\b))"
    r"|\b(?:frames?|videos|cameras|steps) \d++(?: ?(?:-|to|and) ?(?:frame )?\d++)?"
)
# A question may show a step in one video, and ask where it is in the other.
_ROLE = pattern(
    r"(?:\b(?:video|clip)|视频) ?(?:(?P<shown>1)|2)(?![.:]?\d| ?(?:s\b|to\b)|-\d)"
    r"|\b(?:(?P<reference>first|reference)|second|target) (?:video|clip)"
)
_SHOWN, _ASKED = "<shown>", "<asked>"
_END = r"(?:\b(?:end|stop|finish|until)|结束)"
_NAMED_ENDS = pattern(  # each of the two may be given as a range
    rf"(?:\b(?:start|begin)|开始)(?:(?!{_END})[^\d.]){{0,80}}{_TIME}(?: ?(?:-|to) ?{_TIME})?"
    rf"\D{{0,250}}?{_END}[^\d.]{{0,60}}(?:{_TIME} ?(?:-|to) ?)?{_TIME}"
)
_END_FIRST = pattern(rf"^\W*end\w*\W+{_TIME}\W+start\w*\W+{_TIME}")
_LASTS = pattern(rf"{_TIME},? (?:and )?last(?:s|ing) (?:for )?{_ROUGHLY}{_TIME}")
_PAIR = pattern(
    rf"(?:\bfrom|\bat\b(?=\D{{0,9}}\d[^,]{{0,9}},? and))[^\d.]{{0,40}}{_TIME}[^\d.]{{0,80}}?"
    rf"(?:{_END}|\bto\b)[^\d.]{{0,40}}{_TIME}"
    rf"|{_TIME}(?: mark)?[\"'>]? ?(?:,\s?|;|-{{1,2}}>?|~|\.\.|to|and|until|till|through"
    rf"|到|至|开始,到?) ?[\"'<]?{_ROUGHLY}{_TIME}(?P<list>(?:, ?{_NUMBER}(?! ?-))++)?"
)
_SPAN = re.compile(r"(-?)⟦([\d.]+)~([\d.]+)⟧(\W{0,3}(?:or\b|或))?")
_OF_SHOWN = pattern(
    rf"{_SHOWN}[^⟦<]{{0,200}}⟦[^⟧]*⟧(?! \w+ (?:the )?{_ASKED})"
    rf"|⟦[^⟧]*⟧\W{{0,2}}(?:in|of|from) (?:the )?{_SHOWN}"
)
_ANSWERS = words(
    r"equivalent|correspond\w*|match\w*|same|interval|range|span|time ?frame|answer",
    "对应|等效|区间",
)


class IntervalReader(Reader):
    fields = r"(?:time)?[_ ]?(?:interval|span|range|segment|timestamps?)|result"
    alone = pattern(r"[\"'(\[< ]*⟦[^⟧]*⟧[\"')\]>. ]*")

    def read_bare(self, reply: str) -> list[float] | None:
        pair = re.fullmatch(rf"({_NUMBER})(?:, ?| )({_NUMBER})", reply)
        return (
            [float(pair[1]), float(pair[2])] if pair and float(pair[1]) <= float(pair[2]) else None
        )

    def prepare(self, text: str) -> str:
        """Write each interval as ⟦15~23⟧. A named start and end, if unique, is a statement."""
        text = _ROLE.sub(lambda m: _SHOWN if m["shown"] or m["reference"] else _ASKED, text)
        text = _convert_times(_DECIMAL_COMMAS.sub(r"\1.\2\3.\4", text))
        text = _LASTS.sub(lambda m: _mark(m[1], str(float(m[1]) + float(m[2]))), text)
        text = _END_FIRST.sub(lambda m: _mark(m[2], m[1]), text)
        fields = (m for m in _NAMED_ENDS.finditer(text) if re.match(r"[\w \"']{3,20}[:=]", m[0]))
        labelled = {_mark(m[1], m[4]) for m in fields}
        text = _NAMED_ENDS.sub(lambda m: _mark(m[1], m[4]), text)
        text = re.sub(r"⟦[^⟧]*⟧|" + _PAIR.pattern, _mark_pair, text, flags=_PAIR.flags)
        text = _OF_SHOWN.sub(" ", text) if _ASKED in text else text
        span = labelled.pop() if len(labelled) == 1 else None
        return text.replace(span, f"\nanswer: {span}\n", 1) if span else text

    def read_sentence(self, sentence: str) -> Reading:
        main = cues.before_reasons(sentence)
        spans = [
            span
            for span in _SPAN.finditer(main if "⟦" in main else sentence)
            if not cues.is_aside(span.string[: span.start()].rpartition("⟧")[2])
        ]
        if any(span[4] or (span[1] and not span.start()) for span in spans):
            return UNUSABLE
        found = {(float(span[2]), float(span[3])) for span in spans}
        if len(found) != 1:
            return UNCLEAR if found else None
        start, end = found.pop()
        return [start, end] if start <= end else UNUSABLE

    def weigh(self, parts: list[str], claims: dict[int, Reading], at: int) -> float:
        answering = {str(claims[each]) for each in claims if _ANSWERS.search(parts[each])}
        return answering == {str(claims[at])}


class MomentReader(NumberReader):
    fields = r"time(?:stamp)?|moment|seconds?|result"

    def prepare(self, text: str) -> str:
        return re.sub(rf"(?i)(?:\bthe )?({_NUMBER})[ -]?{_SECONDS}", r"\1", _convert_times(text))


def _convert_times(text: str) -> str:
    """Write every time in seconds, and take out dates, quotations, names and amounts."""
    text = DATE.sub(" ", with_digits(unquote(text)))
    return _NO_TIME.sub("that", _SPOKEN.sub(_write_time, _CLOCK.sub(_write_time, text)))


def _write_time(time: re.Match[str]) -> str:
    hours, minutes, seconds = map(float, time.groups("0"))
    return f"{(hours * 60 + minutes) * 60 + seconds:.6f}s"


def _mark(start: str, end: str) -> str:
    return f"⟦{float(start):.6f}~{float(end):.6f}⟧"


def _mark_pair(pair: re.Match[str]) -> str:
    return pair[0] if pair[0][0] == "⟦" or pair["list"] else _mark(*filter(None, pair.groups()))
