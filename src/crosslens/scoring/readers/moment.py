"""One time, in seconds."""

from crosslens.scoring.readers.interval import _parts
from crosslens.scoring.readers.number import NumberReader
from crosslens.scoring.readers.statements import Reading


class MomentReader(NumberReader):
    fields = "time|timestamp|moment|seconds|result"

    def in_prose(self, text: str) -> Reading:
        return super().in_prose("\n".join(_parts(text)))
