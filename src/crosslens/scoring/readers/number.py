"""A real number."""

import re

from crosslens.scoring.readers.cues import asserted
from crosslens.scoring.readers.numerals import with_digits
from crosslens.scoring.readers.statements import Reader, Reading
from crosslens.scoring.readers.text import sentences

_NUMBER = re.compile(r"(?<![\w.^])-?(?:\d{1,12}(?:\.\d+)?|\.\d+)")


class NumberReader(Reader):
    fields = "number|result|value"

    def bare(self, reply: str) -> float | None:
        return float(reply) if _NUMBER.fullmatch(reply) else None

    def stated(self, text: str) -> Reading:
        return self.in_prose("".join(sentences(text)[:1]))

    def in_prose(self, text: str) -> Reading:
        found = _NUMBER.findall(" ".join(map(asserted, sentences(with_digits(text)))))
        return float(found[0]) if len(set(found)) == 1 else None
