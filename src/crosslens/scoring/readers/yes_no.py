"""Yes or no."""

from crosslens.scoring.readers.choice import ChoiceReader
from crosslens.scoring.readers.statements import Reader, Reading

_CHOICE = ChoiceReader(["yes", "no"])
_WORDS: dict[object, str] = {"A": "yes", "B": "no"}


class YesNoReader(Reader):
    fields = "result|verdict"

    def bare(self, reply: str) -> str | None:
        return word if (word := reply.lower().rstrip(".")) in ("yes", "no") else None

    def stated(self, text: str) -> Reading:
        return _WORDS.get(_CHOICE.stated(text))

    def in_prose(self, text: str) -> Reading:
        return _WORDS.get(_CHOICE.in_prose(text))
