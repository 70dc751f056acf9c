"""Yes or no."""

from crosslens.scoring.readers import cues
from crosslens.scoring.readers.cues import pattern
from crosslens.scoring.readers.reader import UNUSABLE, Reader, Reading
from crosslens.scoring.readers.text import content_words, find_asking, unquote

_ENDS = r"(?!\w| (?!(?:because|it|the|there|they|he|she)\b)[a-z])"  # unlike the "no" of "no van"
_WORD = rf"(?:((?:yes|true){_ENDS}|是的?(?!\D*否)|对)|((?:no|false){_ENDS}|不是|否))"
_SAYS = pattern(rf"(?:^|[,:]|\b(?:{cues.IS}|so|probably|likely|say))\W{{0,3}}{_WORD}")
_CORRECTS = pattern(rf"\b(?:wait|actually)\W+(?={_WORD})")
_HEDGES = pattern(r"\byes\W{0,3}(?:or|and|/)\W{0,3}no\b")


class YesNoReader(Reader):
    fields = "result|verdict"
    alone = pattern(rf"\W{{0,3}}{_WORD}.*")

    def read_bare(self, reply: str) -> str | None:
        return word if (word := reply.lower().rstrip(".")) in ("yes", "no") else None

    def prepare(self, text: str) -> str:
        return _CORRECTS.sub("answer: ", unquote(text))

    def read_sentence(self, sentence: str) -> Reading:
        """Read the word itself, or else the question repeated as a claim, which may be negated."""
        if _HEDGES.search(sentence):
            return UNUSABLE
        if said := _SAYS.search(sentence):
            return "yes" if said[1] else "no"
        question = find_asking(self.question)
        asked = " ".join(content_words(question))
        for clause in cues.before_reasons(sentence).split(",") if asked else ():
            if f" {asked} " in f" {' '.join(content_words(clause))} ":
                is_denied = bool(cues.NEGATES.search(clause)) != bool(cues.NEGATES.search(question))
                return "no" if is_denied else "yes"
        return None

    def weigh(self, parts: list[str], claims: dict[int, Reading], at: int) -> float:
        return at == 0
