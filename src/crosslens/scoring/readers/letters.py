"""Options' letters: one of them, or a set. The text is read with a mark for each mention."""

import re
from functools import cached_property

from crosslens.core import Answer
from crosslens.scoring.readers import cues
from crosslens.scoring.readers.cues import pattern, words
from crosslens.scoring.readers.mentions import LETTER, MENTION, OptionTexts, letters_in
from crosslens.scoring.readers.numbers import CountReader
from crosslens.scoring.readers.reader import UNCLEAR, UNUSABLE, Reader, Reading
from crosslens.scoring.readers.text import plain, sentences
from crosslens.scoring.readers.yes_no import YesNoReader

_GAP = rf"(?:[ ,/&+\"')\[\]项]|\((?={MENTION}\)))"
_AND = rf"(?:{_GAP}{{0,4}}(?:\b(?:and|n?or|also|plus|as well as|maybe|possibly)\b|[和与及或]))"
# A comma after "A and B" starts another clause, as in "between A and B, B fits".
_LIST = pattern(rf"{MENTION}(?:{_GAP}{{0,6}}{MENTION})*+(?:{_AND}{{1,3}}{_GAP}{{0,4}}{MENTION})*+")
_OPENING = pattern(rf"[\"'(\[ •-]*(?:(?:the|an?|\d{{1,2}}[.)]) )?({_LIST.pattern})")
_ITEM = re.compile(rf"[-•| ]*(?:\d\d?[.)] )?({LETTER}|{MENTION}(?= ?[:|]|$))(?!, {LETTER})(.*)")
_CLAUSE_END = words(
    "but|while|whereas|although|because|since|as|so|which|that|where|and|with", "[,;而但]"
)
_REJECTS_NEXT = words(
    r"not|\w+n't|cannot|than|unlike|compared|instead of|except|neither|nor|eliminat\w+|exclud\w+"
    r"|rul\w+ out|reject\w*|incorrect|wrong|between|opposed to",
    "不是|不选|排除|而非",
)
_REJECTS = words(
    r"not|no|never|\w+n't|cannot|incorrect\w*|wrong|false|too|fails?|lacks?|unlikely|less|least"
    r"|ruled out|eliminated|excluded|unsupported|irrelevant|differ\w*|only \w+s|f[au]rther",
    "不|错|没|未|排除|[✗✘❌]",
)
_ACCEPTS = words(
    r"correct|true|yes|supported|matches|best|closest|the answer|the right \w+", "正确|符合|[✓✔✅]"
)
_VERDICT = pattern(r"(\bnot |n't |\bin|\b)(?:correct|true)\b|^\W*(?:yes|(no|false))\b")
_JUDGES = words(r"more|most|better|best|closer|closest|correspond\w*|match\w*|correct|only|likely")
_DESCRIBES = words(r"shows?|depicts?|features?|contains?|captures?|let|given|could|might|may")
_ADDS = words("too|also|as well")

_BARE = re.compile(r"(?:The (?:correct |best )?answer is:? |Answer: )?[(*]{0,3}([A-Z])[)*.]{0,4}")
_SET_APART = pattern(  # an option that opens the reply or follows a colon, and is not in a list
    rf"(?:\A(?=[\"'(\[ -]*{LETTER}(?:[\"')\]]* ?(?:[.:,(\n-]|$)| [^a-z]| because))"
    rf"|\b(?:is|be|to|that|with|by|as|in|at|on) ?:\n(?=\W{{0,3}}{MENTION}))"
    rf"(?!.*\n\W{{0,3}}{LETTER}(?! [a-z]))"
)
_ONLY_LETTERS = pattern(
    r"(?:^|(?<=answer: ))[(\[ ]*(?:[a-z](?:[ ,;/&+()]|\band\b){0,7}){1,26}+[\]. ]*$"
)
_ALL = pattern(
    r"(?:^\W*|, )(?:all(?: of (?:the above|them)| (?:\w+ ){0,2}(?:options|statements)| are correct"
    rf"|(?= except| but))|everything)(?![^.]*\b(?:incorrect|wrong|false))(?!\W*{MENTION})"
    rf"(?:[^.]{{0,20}}? (?:except|but) ({_LIST.pattern}))?"
)
_HEDGES = pattern(rf"(?:\b(?:or|either|maybe|possibly|perhaps)|或者?) ?(?:\w+ )?{MENTION}")


class LetterReader(Reader):
    fields = (
        r"(?:selected|chosen|correct|best)?[_ ]?(?:option|choice|letter)s?|selected|result|label"
    )
    alone = pattern(rf"{_OPENING.pattern}[\"')\]. !]*")
    settles = pattern(
        rf"(?:\b(?:is|are|be|it's|with|to|only)|是|为|^[ ,:]*) ?{_LIST.pattern}[.!]*$"
    )

    @cached_property
    def options(self) -> OptionTexts:
        return OptionTexts(self.option_texts)

    def prepare(self, text: str) -> str:
        return self.options.mark(re.sub(r", (?:on the other hand|however|in contrast),", "", text))

    def join(self, letters: set[str]) -> Reading:
        is_on_offer = letters <= set(self.letters)
        return ("".join(sorted(letters)) or None) if is_on_offer else UNUSABLE

    def sum_up_list(self, text: str, if_unjudged: bool) -> str:
        """Replace lines that go through the options by one sentence that names those accepted."""
        lines = [(_ITEM.match(line), line) for line in text.split("\n")]
        verdicts = {item[1]: _read_verdict(item[2]) for item, _ in lines if item}
        if len(letters_in("".join(verdicts))) < 2:
            return text
        # An echo of all the options chooses none of them.
        is_choosy = len(verdicts) < len(self.letters) or False in verdicts.values()
        usual = if_unjudged and is_choosy
        chosen = [mark for mark, says in verdicts.items() if (usual if says is None else says)]
        first = next(at for at, (item, _) in enumerate(lines) if item)
        rest = [line for item, line in lines if not item]
        return "\n".join([*rest[:first], f"{', '.join(chosen)} is correct.", *rest[first:]])


class ChoiceReader(LetterReader):
    def read_bare(self, reply: str) -> str | None:
        found = _BARE.fullmatch(reply)
        return found[1] if found and found[1] in self.letters else None

    def read(self, reply: str) -> Answer | None:
        """Where the options are counts, or yes and no, a reply with no letter is read as such."""
        texts = [text.lower() for text in self.options.texts]
        are_counts = texts and all(map(str.isdecimal, texts))
        kind = CountReader if are_counts else YesNoReader if {*texts} == {"yes", "no"} else None
        if not kind or re.search(LETTER, self.prepare(plain(self.find_enclosed(reply) or reply))):
            return super().read(reply)
        value = str(kind((), None, self.question).read(reply))
        return self.letters[texts.index(value)] if texts.count(value) == 1 else None

    def read_statement(self, text: str) -> Reading:
        line = text.partition("\n")[0].strip()
        if not line or line.lower().startswith("not "):
            return None
        opening = _OPENING.match(line)
        rest = line[opening.end() :] if opening else ""
        letters = "".join(re.findall(LETTER, opening[1])) if opening else ""
        if opening and (letters or not re.match(r" ?=| ?[-x×*(] ?\d|,? \d", rest)):
            # In "B, and A is wrong" the list's last letter opens the next clause.
            runs_on = "," in opening[1] and re.match(" [a-z]", rest)
            return self._pick(
                letters_in((letters or opening[1])[: 1 if runs_on else None]), UNUSABLE
            )
        claim = cues.before_reasons(sentences(line)[0]).rpartition("=")[2]
        is_value = opening or re.match(r"[-( ]*(?:\d|sqrt|frac|pi\b|[A-Z]{2,4}\W*$)", line)
        is_formula = is_value and "=" not in line and not re.search(LETTER, claim)
        reading = None if is_formula else self._pick(_find_backed(claim), UNUSABLE)
        return reading or self.options.find_named(sentences(line)[0]) or (is_value and UNCLEAR)

    def read_sentence(self, sentence: str) -> Reading:
        """A very long sentence is a model repeating itself, and "either" claims nothing."""
        if len(sentence) > 800 or "either " in sentence:
            return None
        main = cues.before_reasons(sentence)
        letters = _find_backed(main) or _find_backed(
            sentence if re.search(LETTER, sentence) else ""
        )
        lead = re.split(r";|\b(?:while|whereas|but|although)\b", main)[0]
        is_verdict = (_JUDGES.search(lead) or _ACCEPTS.search(lead)) and not _DESCRIBES.search(lead)
        return self._pick(_find_backed(lead) if len(letters) > 1 and is_verdict else letters)

    def read_conclusion(self, sentence: str) -> Reading:
        is_verdict = _ACCEPTS.search(sentence) and re.search(LETTER, sentence)
        return super().read_conclusion(sentence) or (is_verdict and self.read_sentence(sentence))

    def read_prose(self, text: str) -> Reading:
        said = cues.after_last(_SET_APART, text)
        if said and not (said == text and self.alone.fullmatch(text.rpartition("\n")[2])):
            return self.read_statement(said)
        reading = super().read_prose(self.sum_up_list(text, if_unjudged=False))
        return reading or self.options.find_named(text[:1500])

    def read_details(self, parts: list[str], claims: dict[int, Reading]) -> Reading:
        """An option that only comes up in the middle of a long reply has to be judged there."""
        in_passing = len(parts) > 5 and claims.keys().isdisjoint({0, len(parts) - 1})
        judged = {at: claim for at, claim in claims.items() if _JUDGES.search(parts[at])}
        chosen = None if in_passing else super().read_details(parts, claims)
        return chosen or super().read_details(parts, judged)

    def weigh(self, parts: list[str], claims: dict[int, Reading], at: int) -> float:
        is_judged = at in (0, len(parts) - 1) and _JUDGES.search(parts[at])
        return bool(is_judged or (at == 0 and not _DESCRIBES.search(parts[0])))

    def _pick(self, letters: set[str], if_several: Reading = UNCLEAR) -> Reading:
        return if_several if len(letters) > 1 else self.join(letters)


class MultiReader(LetterReader):
    def read_bare(self, reply: str) -> str | None:
        letters = sorted(set(reply[:26]).intersection(self.letters))
        return "".join(letters) if reply and len(letters) == len(reply) else None

    def prepare(self, text: str) -> str:
        """Also spread out a run of letters such as "BD"."""

        def spread(run: re.Match[str]) -> str:
            return ", ".join(run[0]) if self.option_texts and self.read_bare(run[0]) else run[0]

        text = _ONLY_LETTERS.sub(self._bracket, text)
        return super().prepare(re.sub(r"(?a)\b[A-Z]{2,26}\b", spread, text))

    def read_statement(self, text: str) -> Reading:
        listed = re.match(
            rf"(?:[-• ]*(?:\d\. )?{MENTION}[^\n{MENTION[1:-1]}]*(?:\n|$)){{2,}}", text
        )
        said = self.sum_up_list(listed[0], if_unjudged=True) if listed else text
        return None if text.lower().startswith("not ") else super().read_statement(said)

    def read_sentence(self, sentence: str) -> Reading:
        if everything := _ALL.search(sentence):
            return self.join(set(self.letters) - letters_in(everything[1] or ""))
        claim = cues.before_reasons(sentence)
        letters = _find_backed(claim)
        is_hedge = letters and _HEDGES.search(claim)
        return UNUSABLE if is_hedge else self.join(letters or _find_backed(sentence))

    def read_conclusion(self, sentence: str) -> Reading:
        """A single letter may conclude only one step, so it is gathered with the others."""
        reading = None if _ADDS.search(sentence) else super().read_conclusion(sentence)
        return None if len(str(reading)) == 1 and "only" not in sentence else reading

    def read_prose(self, text: str) -> Reading:
        return super().read_prose(self.sum_up_list(text, if_unjudged=True))

    def read_details(self, parts: list[str], claims: dict[int, Reading]) -> Reading:
        """Several letters in one sentence are the answer, and the other sentences its reasons."""
        lists = {claim for claim in map(str, claims.values()) if len(claim) > 1}
        if UNUSABLE in claims.values():
            return None
        if len(lists) == 1 and not any(_ADDS.search(parts[at]) for at in claims):
            return lists.pop()
        everyone = set("".join(map(str, claims.values())))
        is_judged = all(_ACCEPTS.search(parts[at]) for at in claims)
        return self.join(everyone) if is_judged or everyone < set(self.letters) else None

    def _bracket(self, only: re.Match[str]) -> str:
        """Write "b, d" as "(B) (D)". "bad" is a word, and "abd" is not."""
        runs = [run for run in re.findall("[A-Za-z]+", only[0]) if run != "and"]
        is_word = any(not run.isupper() and list(run) != sorted(set(run.lower())) for run in runs)
        is_word |= any(len(run) > 1 and not {*run.upper()} <= {*self.letters} for run in runs)
        return only[0] if is_word else " ".join(f"({letter})" for letter in "".join(runs).upper())


def _find_backed(sentence: str) -> set[str]:
    """Return the letters of the mentions that a sentence does not turn down."""
    text = cues.find_claim(sentence) if re.search(MENTION, sentence) else ""
    gaps = _LIST.split(text)
    backed = (
        mentions
        for mentions, before, after in zip(_LIST.findall(text), gaps, gaps[1:], strict=False)
        if not _REJECTS_NEXT.search(_CLAUSE_END.split(before[-40:])[-1])
        and not _REJECTS.search(_CLAUSE_END.split(after, maxsplit=1)[0])
    )
    return letters_in("".join(backed))


def _read_verdict(remark: str) -> bool | None:
    """Tell whether a remark on one option accepts it. A plain verdict outweighs its reasons."""
    if verdict := _VERDICT.search(remark):
        return not (verdict[1] or verdict[2])
    return False if _REJECTS.search(remark) else bool(_ACCEPTS.search(remark)) or None
