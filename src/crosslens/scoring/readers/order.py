"""A permutation of 1 to n."""

import re
from difflib import get_close_matches
from string import ascii_uppercase as LETTERS

from crosslens.scoring.readers import cues
from crosslens.scoring.readers.cues import pattern, words
from crosslens.scoring.readers.mentions import MENTION, OptionTexts, letter_of
from crosslens.scoring.readers.numerals import with_digits
from crosslens.scoring.readers.reader import UNCLEAR, UNUSABLE, Reader, Reading

_PLACES = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
_ROMAN = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X")
_THING = r"(?:segment|clip|video|part|scene|event|shot|seg|image|frame|picture|panel|片段|视频)"
_NAME = pattern(
    rf"(?<![a-z]){_THING}s?[ _]?[(#]{{0,2}}(\d{{1,3}})\b\)?|\b[sv](\d)\b"
    r"|第([\d一二三四五六七八九])[段个]|\(#(\d+)\)"
)
_NAME_BY_PLACE = pattern(rf"\bthe ({'|'.join(_PLACES)})(?: {_THING}\b| one\b|(?=[,.]|$| and\b))")
_LABEL = re.compile(  # but not the article "A" or the pronoun "I"
    r"\b(?:[AI](?! (?!then|and|is|comes|before|follow)[a-z]|')|[IVX]{2,4}|[B-HVX])\b", re.ASCII
)
_ITEM = r"#?\d{1,3}(?!\d|[.:]\d)(?: ?\([^()\d]{1,80}\))?"
_LINK = r"(?:[-=<>,;~|/\"'()\[\] ]|\b(?:and|then|followed by|finally|before)\b){1,12}"
_CHAIN = pattern(rf"(?<![\d#])(?<!\d[.:]){_ITEM}(?:{_LINK}{_ITEM})++(\W{{0,3}}(?:or\b|或))?")
_LINE = pattern(
    r"[(\[]?(?:(?:step |position )?(#?\d\d?)(?:[.):]|[a-z]{2}:|$)|[-•] |[a-z]+[:,] (?=#)|(?=#))(.*)"
)
_BLOCK = pattern(rf"(?m)(?:^{_LINE.pattern}\n)+{_LINE.pattern}")
_NAMES_ORDER = words(r"order|ordering|sequence|chronological\w*", "顺序|排序")
_IS_EXAMPLE = words(r"shuffled|given|presented|original|shown|example|format|e\.g|such as")
_IS_TRUE = words("correct|true|right|actual|chronological")
_MOVES_ON = words(r"then|next|followed|before|finally|last\w*", "然后|接着|再|最后")
_RUNS_BACKWARDS = words(
    r"after(?! that| which| this)|preceded|follows(?= #)|before th(?:at|is)", "之前"
)
_PLACE = words(f"{'|'.join(_PLACES)}|last|lastly|finally")


class OrderReader(Reader):
    fields = r"(?:correct|final|predicted)?[_ ]?(?:order|ordering|sequence)|result"
    alone = pattern(rf"\W*{_CHAIN.pattern}\W*")

    def read_bare(self, reply: str) -> list[int] | None:
        is_bare = re.fullmatch(r"\d\d?(?:(?:->|, ?)\d\d?){1,99}", reply)
        return self._permute(reply) if is_bare else None

    def prepare(self, text: str) -> str:
        """Write `#3` for "Segment 3", "C", "III" and the third option's words."""
        text = re.sub(r"(?<=[,\[>])\n", " ", text)
        text = re.sub(r"\([a-h]\)|^[a-h](?:\W{1,4}[a-h]\b)+", lambda m: m[0].upper(), text)
        if self.n and 1 < self.n < 10:
            run = rf"(?a)(?<![\w.])(?:[1-9]{{{self.n}}}|[A-{LETTERS[self.n - 1]}]{{{self.n}}})\b"
            text = re.sub(run, lambda match: "->".join(match[0]), text)
        labels = (_ROMAN if re.search(r"\bII\b", text) else tuple(LETTERS))[: self.n]
        text = _LABEL.sub(lambda m: f"#{labels.index(m[0]) + 1}" if m[0] in labels else m[0], text)
        if not _NAME.search(text) and "#" not in text:
            text = _NAME_BY_PLACE.sub(lambda m: f"#{_PLACES.index(m[1].lower()) + 1}", text)
        text = _NAME.sub(lambda m: f"#{with_digits(m[m.lastindex or 0])}", with_digits(text))
        text = self._join_lists(text)
        if not self.option_texts:
            return text
        marked = OptionTexts(self.option_texts).mark(text)
        return re.sub(MENTION, lambda m: f"#{LETTERS.index(letter_of(m[0])) + 1}", marked)

    def read_sentence(self, sentence: str) -> Reading:
        """Read the last chain such as 2->1->3 that is neither denied nor an example."""
        reading: Reading = None
        done = 0
        for chain in _CHAIN.finditer(sentence):
            lead, done = sentence[done : chain.start()], chain.end()
            clause = cues.last_clause(lead)
            # Arrows bind more tightly than the comma in "Of the 3, 2->1->3".
            arrows = " ".join(re.findall(r"#?\d++(?: ?-?> ?#?\d++)++", chain[0]))
            order = self._permute(chain[0]) or self._permute(arrows)
            is_told = ">" in chain[0] or not cues.before_reasons(sentence[done:]).strip(" .,")
            is_roll_call = order and order == sorted(order) and not is_told  # "1, 2 and 3 show"
            is_example = _IS_EXAMPLE.search(clause) and not _IS_TRUE.search(clause)
            if chain[1] and order:
                return UNUSABLE
            if not (cues.is_aside(lead) or is_example or is_roll_call):
                reading = order or reading or (UNCLEAR if arrows else None)
        return reading or self._read_story(sentence)

    def read_conclusion(self, sentence: str) -> Reading:
        is_announced = _NAMES_ORDER.search(sentence) or cues.CONCLUDES.search(sentence)
        return self.read_sentence(sentence) if is_announced else None

    def read_details(self, parts: list[str], claims: dict[int, Reading]) -> Reading:
        orders = [claim for claim in claims.values() if isinstance(claim, list)]
        return orders[-1] if orders else self._read_story(cues.find_claim(" ".join(parts)))

    def _join_lists(self, text: str) -> str:
        """Write each list with one thing to a line, as in "1. Segment 3", as a chain."""

        def join(block: re.Match[str]) -> str:
            items = [item for line in block[0].split("\n") if (item := _LINE.match(line))]
            labels = self._permute(" ".join(item[1] or "" for item in items))
            named = self._permute(" ".join(self._name_thing(item[2]) for item in items))
            order = labels if labels and labels != sorted(labels) else named
            # Going through the things as they were shown says nothing about their order.
            lead = text[max(0, block.start() - 100) : block.start()]
            is_told = self.option_texts or _NAMES_ORDER.search(lead)
            is_order = order and (is_told or order != sorted(order))
            return "->".join(map(str, order or ())) if is_order else block[0]

        return _BLOCK.sub(join, text)

    def _name_thing(self, line: str) -> str:
        """Return the number of the option that a line nearly repeats, or else that it names."""
        near = get_close_matches(line.strip()[:300], self.option_texts, 1, 0.6)
        named = re.findall(r"#(\d+)", line)
        return str(self.option_texts.index(near[0]) + 1) if near else "".join(named[:1])

    def _read_story(self, text: str) -> list[int] | None:
        """Read an order that is told, as in "first 2, then 4" or "clip 1 is third"."""
        places: dict[str, str] = {}
        for clause in re.split(r"[.;]|(?<![Ff]irst)(?<!ly),| and ", text):
            things = re.findall(r"#(\d+)" if "#" in text else r"\d+", clause)
            place = _PLACE.search(clause) if len(things) == 1 else None
            for thing in things:
                places[thing] = places.get(thing) or (place[0].lower() if place else "")
        last = len(places) - 1
        slots = {_PLACES.index(p) if p in _PLACES else last: t for t, p in places.items() if p}
        if _RUNS_BACKWARDS.search(text) or not (_MOVES_ON.search(text) or len(slots) > 1):
            return None
        rest = (thing for thing, place in places.items() if not place)
        return self._permute(" ".join(slots.get(at) or next(rest, "0") for at in range(last + 1)))

    def _permute(self, text: str) -> list[int] | None:
        order = [int(number[:4]) for number in re.findall(r"\d+", text)]
        size = self.n or max(2, len(order))
        return order if sorted(order) == list(range(1, size + 1)) else None
