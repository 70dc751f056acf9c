"""Where a reply gives its answer. The order of precedence is the same for every kind.

1. The last `<answer>` tag or JSON answer field, and nothing outside it.
2. The last statement such as "the answer is" or a box, unless a correction follows it.
3. The prose: an answer that stands alone, a conclusion, the only claim, or the opening claim.

A kind of answer says only how its candidates are written, and which one a sentence claims.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import islice
from string import ascii_uppercase
from typing import ClassVar

from crosslens.core import Answer
from crosslens.scoring.readers import cues
from crosslens.scoring.readers.cues import after_last, find_claim, pattern, words
from crosslens.scoring.readers.text import is_unfinished, plain, sentences

_STATEMENT_CHARS = 1500
_MOST_STATEMENTS = 12

_TAG = pattern(r"<(?:final_?)?answer>([^<]*+(?:<(?!/?(?:final_?)?answer>)[^<]*+)*+)")
_FIELD = re.compile(
    r"""["'](\w[\w ]{0,24})["']\s{0,9}:\s{0,9}"""
    r"""(?=("(?:[^"\\]|\\.){0,1500}+"|'[^']{0,1500}+'|\[[^\]]{0,400}+\]|\{[^{}]{0,400}+\}"""
    r"""|[\w.-]{1,24}(?=\s{0,9}[,}])))"""
)
_ANSWER_FIELDS = r"(?:final|correct|predicted)?[_ ]?(?:answers?|prediction)|答案"
_JSON_MARKS = re.compile(r"""\\n|\s+|(?<!\w)["']|["'](?!\w)""")
_DISOWNED = pattern(r"\b(?:incorrect|wrong|other|previous|initial|first|original|not the) $")
_CONDITION = pattern(r"[^.,;\n]{0,12} (?:only )?if\b")
_CAVEAT = words("hard|difficult|unclear|clear|sure")
_WITHDRAWS = words(r"wrong|mistake|incorrect|not right|can't be right", "不对|错")


class NoAnswer(Enum):
    UNUSABLE = auto()
    """A hedge, or a letter that is not on offer. It overrules whatever came before."""
    UNCLEAR = auto()
    """Several candidates, or a value that no option has. Another sentence may settle it."""


UNUSABLE, UNCLEAR = NoAnswer
Reading = Answer | NoAnswer | None


class Reader(ABC):
    """One kind of answer. A reading is None where the text holds nothing of that kind."""

    fields: ClassVar[str]
    """The JSON fields that hold this kind, besides those like `answer`."""
    alone: ClassVar[re.Pattern[str]]
    """A sentence that is nothing but an answer."""
    settles: ClassVar[re.Pattern[str]] = pattern("")
    """What a new answer looks like after words such as "wait"."""

    def __init__(self, options: Sequence[str], n: int | None, question: str) -> None:
        self.option_texts, self.n, self.question = options, n or len(options) or None, question
        self.letters = ascii_uppercase[: len(options) or None]

    @abstractmethod
    def read_bare(self, reply: str) -> Answer | None:
        """Read, quickly, a reply that is in exactly the form that prompts ask for."""

    @abstractmethod
    def prepare(self, text: str) -> str:
        """Write each candidate in one form, and take out what only looks like one."""

    @abstractmethod
    def read_sentence(self, sentence: str) -> Reading:
        """Read the answer that one prepared sentence claims."""

    def read_statement(self, text: str) -> Reading:
        """Read what follows words such as "the answer is"."""
        return self.read_sentence("".join(sentences(text)[:1]))

    def read_conclusion(self, sentence: str) -> Reading:
        """Read a sentence if it sums up."""
        rest = after_last(cues.CONCLUDES, sentence)
        return None if rest is None else self.read_sentence(rest)

    def read_details(self, parts: list[str], claims: dict[int, Reading]) -> Reading:
        """Read prose with no conclusion, given what its sentences claim, by their positions."""
        if len({str(claim) for claim in claims.values()}) == 1:
            return claims[min(claims)]
        ends = [*claims][:1] + [*claims][-1:]
        weights = {at: self.weigh(parts, claims, at) for at in ends if claims[at] is not UNCLEAR}
        return claims[max(weights, key=weights.__getitem__)] if any(weights.values()) else None

    def weigh(self, parts: list[str], claims: dict[int, Reading], at: int) -> float:
        """Say how much the first or last of differing claims sounds like the answer, if at all."""
        return 0

    def read(self, reply: str) -> Answer | None:
        """Read a reply that has no reasoning blocks."""
        enclosed = self.find_enclosed(reply)
        text = plain(reply if enclosed is None else enclosed)
        if enclosed is not None and len(sentences(text)) == 1:
            text = f"answer: {text}"
        own = re.split(r"\n(?:Question|Human|User):", text)[0]  # a model may invent further turns
        text = own if cues.STATES.search(own) else text
        last = "".join(sentences(text[-200:])[-1:])
        is_open = re.search(r"[a-z,:-]$", last) and not cues.STATES.search(last)
        if is_open and len(cues.RECONSIDERS.findall(text)) > 2:  # thinking that was cut off
            return None
        text = self.prepare(text)
        reading = self._read_last_statement(text)
        if reading is None:
            reading = self._read_correction(after_last(cues.CORRECTS, text) or "")
        if reading is None:
            reading = self.read_prose(text)
        return None if isinstance(reading, NoAnswer) else reading

    def read_prose(self, text: str) -> Reading:
        """Read a reply that never says "the answer is"."""
        parts = sentences(text)
        if sum(part.startswith("If ") for part in parts) > 1:  # each is one of several cases
            parts = [part for part in parts if not part.startswith("If ")]
        found = (self.read_sentence(find_claim(part)) for part in parts)
        claims: dict[int, Reading] = {at: one for at, one in enumerate(found) if one is not None}
        alone = [at for at in claims if self.alone.fullmatch(parts[at])]
        for at in (len(parts) - 1, 0):
            if at in alone and len(alone) < 3:
                return claims[at]
        afterwards = " ".join(parts[max(claims, default=-1) + 1 :])
        opening = "" if 0 in claims or cues.TURNS.search(text) else "".join(parts[:1])
        gives_up = cues.DECLINES.search(_CAVEAT.sub("", f"{opening} {afterwards}"))
        for at in reversed(list(claims)[-3:]):
            reading = self.read_conclusion(find_claim(parts[at]))
            is_firm = cues.CONCLUDES.search(parts[at]) or not gives_up
            if reading not in (None, UNCLEAR) and is_firm and not _thinks_on(parts[at:]):
                return reading
        is_cut_off = is_unfinished(parts) and 0 not in claims
        if gives_up or (is_cut_off and claims) or _thinks_on(parts):
            return None
        return self.read_details(parts, claims)

    def find_enclosed(self, reply: str) -> str | None:
        """Return what the last answer tag or field holds, if there is one."""
        tagged = [inner for inner in _TAG.findall(reply) if inner.strip(". \n")]
        text = tagged[-1] if tagged else reply
        fields = _FIELD.findall(text) if "{" in text else []
        for names in (_ANSWER_FIELDS, self.fields):
            for name, value in reversed(fields):
                if re.fullmatch(names, name, re.IGNORECASE):
                    return _JSON_MARKS.sub(" ", value)
        return text if tagged else None

    def _read_last_statement(self, text: str) -> Reading:
        otherwise: Reading = None
        for start in islice(_find_statements(text), _MOST_STATEMENTS):
            said = text[start : start + _STATEMENT_CHARS].lstrip(" :\n")
            declines = cues.DECLINES.match(said)
            reading = UNCLEAR if declines else self.read_statement(said)
            if reading is UNCLEAR:  # "The answer is not listed. The closest is B."
                reading = self._read_correction("\n".join(sentences(said)[1:]))
                if reading is not None or declines:
                    return UNUSABLE if reading is None else reading
                otherwise = UNCLEAR
            if reading is None:
                continue
            tail = after_last(cues.CORRECTS, text[start:]) or ""
            if (correction := self._read_correction(tail)) is not None:
                return correction
            is_withdrawn = any(map(_WITHDRAWS.search, sentences(tail)[:1]))
            return UNUSABLE if is_withdrawn or _thinks_on(sentences(text[start:])) else reading
        return otherwise

    def _read_correction(self, tail: str) -> Reading:
        """Read what follows words such as "wait". "Wait, one is hidden" gives no new answer."""
        for claim in map(find_claim, reversed(sentences(tail))):
            reading = self.read_conclusion(claim)
            if reading is None and (settled := self.settles.search(claim)):
                reading = self.read_sentence(claim[settled.start() :] if settled[0] else claim)
            if reading not in (None, UNCLEAR):
                return UNUSABLE if _thinks_on(sentences(tail)) else reading
        return None


def _thinks_on(parts: list[str]) -> bool:
    """Tell whether a reply goes on thinking after its first sentence, and stops mid-sentence."""
    thoughts = (cues.RECONSIDERS, cues.THINKS_ALOUD)
    return is_unfinished(parts) and any(cue.search(p) for p in parts[1:] for cue in thoughts)


def _find_statements(text: str) -> Iterator[int]:
    """Yield where each stated answer starts, from the last back. Supposed ones come last."""
    supposed = []
    for match in reversed(list(cues.STATES.finditer(text))):
        lead = re.split(r"[.!?] |\n", text[max(0, match.start() - 200) : match.start()])[-1]
        if _DISOWNED.search(lead):
            continue
        doubt = after_last(cues.SUPPOSES, lead)
        is_supposed = doubt is not None and not cues.TURNS.search(doubt) and ":" not in match[0]
        if is_supposed or _CONDITION.match(text, match.end()):
            supposed.append(match.end())
        else:
            yield match.end()
    # Two suppositions are a hedge; one alone is an answer with its assumption spelt out.
    if len(supposed) == 1 and not cues.TURNS.search(text, supposed[0]):
        yield supposed[0]
