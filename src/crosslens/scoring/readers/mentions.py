"""Finding the options in a text, by letter or by their own words.

Each mention is replaced by one private-use character. Patterns about the sentence around it then
need not know the options, and an option's own "not", "or" or full stop cannot mislead them.
"""

import re
from collections.abc import Sequence
from string import ascii_uppercase as LETTERS

from crosslens.scoring.readers.cues import STATES, pattern
from crosslens.scoring.readers.numerals import NUMBER_WORDS
from crosslens.scoring.readers.text import plain

_BY_LETTER, _BY_TEXT = 0xE000, 0xE100
LETTER, MENTION, _TEXT = "[\ue000-\ue0ff]", "[\ue000-\ue1ff]", "[\ue100-\ue1ff]"

_TOKEN = re.compile(
    r"(?:(?<![\w)>-])-)?(?:\d{1,3}(?:,\d{3}\b){1,5}|\d+)(?:[./:]\d+)*|[A-Za-z]+(?:'[a-z]+)?"
    r"|[^\W\d_]|[+^/=<×]|(?<![-=])>|\n|[.!?](?= )"
)
_FILLERS = frozenset({"the", "an", "is", "are", "was", "were", "he", "she", "it", "they", "to"})
_FORMULA = frozenset({"+", "^", "/", "sqrt", "pi", "×", "frac"})
_NO_LETTER = re.compile(  # the article "A" and the pronoun "I"
    r"a (?!(?:and|or|is|because)\b)\w|I (?!(?:is|and|or|because)\b)[a-z]"
    r"|(?:(?<!\w )(?<!\w, )|(?<= is ))A (?!(?:is|was|has|and|or|as|but|because|since|given|based"
    r"|with|which|that|would|could|should|can|must|may|might|will|did|for|in|on|if|then|only"
    r"|also|best|\w+n't|\w+[^\Wsui']s)\b)[a-z]"
)
_ONE_LETTER = r"(?P<letter>[A-Za-z])\b(?! ?[=^+]|-[a-z]{2}|\.[a-z]\.)"
_CALLED = pattern(  # such a letter is an option's, in either case
    rf"(?:(?:^(?!a\b.*\nb\.)|{STATES.pattern})[\s\"']{{0,3}}"
    r"(?=.(?:[.):,\n]|[\"']?$| because| (?-i:[^a-z])))"
    rf"|(?P<word>\b(?:option|choice|letter|statement)s? |选项)[\"']?){_ONE_LETTER}"
)
_LETTER = pattern(rf"(?P<open>(?<!\w)[(\[](?=.[)\]]))?(?<!N/)\b{_ONE_LETTER}(?(open).|\)?)")
_OPENS_A_PHRASE = pattern(
    r"(?:^|[^A-Za-z ]|\b(?:is|are|be|it's|so|thus|hence|therefore|and|or|nor|not|but|only|both"
    r"|n?either|with|choose|select|pick|than|unlike|while|whereas|out|eliminates?|leaves|leaving"
    r"|except|between|\w+ly|think|believe|say|guess|answer|mean|maybe|perhaps|also|plus)) ?$"
)
_PLURAL = re.compile(r"\b([A-Za-z]{3,12})s ([A-Z\d](?:(?:,? and|,? or|,) [A-Z\d]\b){1,25})")
_LETTER_THEN_TEXT = re.compile(rf"""({LETTER})[ :"'-]{{0,4}}(?:[Tt]he )?(?:\({_TEXT}\)|{_TEXT})""")
_TEXT_THEN_LETTER = re.compile(rf"""({_TEXT})["']? ?\(?({LETTER})\)?""")


def letter_of(mention: str) -> str:
    return LETTERS[ord(mention) & 0xFF]


def letters_in(marked: str) -> set[str]:
    return set(map(letter_of, re.findall(MENTION, marked)))


class OptionTexts:
    """One question's options. Without any, every letter is taken to be on offer."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.letters = LETTERS[: len(texts) or None]
        self.texts = [plain(str(text)).strip(" .") for text in texts[: len(LETTERS)]]
        self._keys = [_split_words(text)[1] for text in self.texts]
        # Options that read alike, or read as a letter on offer, can be told only by their letter.
        self._phrases: dict[str, list[list[str]]] = {}
        for keys in sorted(self._keys, key=len, reverse=True):
            if self._keys.count(keys) == 1 and "".join(keys).upper() not in ("", *self.letters):
                self._phrases.setdefault(keys[0], []).append(keys)

    def mark(self, text: str) -> str:
        """Put a mark in the place of each mention. A letter outweighs the words beside it."""
        text = _CALLED.sub(self._bracket, _PLURAL.sub(self._spell_out, text))
        for letter, own in zip(self.letters, self.texts, strict=False):  # "(A) C", where A reads C
            text = text.replace(f"({letter}) {own}", f"({letter})") if own in [*LETTERS] else text
        text = _LETTER.sub(self._mark_letter, self._mark_phrases(text))
        text = re.sub(rf"(?m)(^[- ]*{LETTER}|{LETTER}(?=\. {_TEXT}))\. ", r"\1: ", text)  # B. Left
        return _TEXT_THEN_LETTER.sub(self._merge, _LETTER_THEN_TEXT.sub(r"\1", text))

    def find_named(self, text: str) -> str | None:
        """Find the one option that `text` spells out, or all but its unit or describing words."""
        keys = _split_words(text.strip(" ."))[1]
        spelt = text.replace(" ", "").rstrip(".")
        fits = [at for at, own in enumerate(self.texts) if own.replace(" ", "") == spelt]
        for at, own in enumerate([] if fits else self._keys):
            rest = " ".join(key for key in own if key not in keys)
            matters = re.search(r"(?<!m \^ )\d|\b(?:no|not|sqrt|pi|frac|between|than)\b", rest)
            fits += [at] * (keys in (own[: len(keys)], own[-len(keys) :]) and not matters)
        return LETTERS[fits[0]] if keys and len(fits) == 1 else None

    def _mark_phrases(self, text: str) -> str:
        tokens, keys = _split_words(text)
        pieces: list[str] = []
        done = 0
        for at, token in enumerate(tokens):
            for phrase in self._phrases.get(keys[at], ()) if token.start() >= done else ():
                stop = at + len(phrase)
                beside = keys[max(0, at - 1) : at] + keys[stop : stop + 1]
                is_value = any(key[-1].isdigit() or key in _FORMULA for key in phrase)
                is_no_door = phrase == ["no"] and re.match(r" \w", text[token.end() :][:2])
                is_part = is_no_door or (is_value and _FORMULA.intersection(beside))
                if keys[at:stop] == phrase and not is_part:
                    start = token.start()
                    start -= 2 * bool(start > 1 and _NO_LETTER.match(text, start - 2))  # A dog
                    pieces += text[done:start], chr(_BY_TEXT + self._keys.index(phrase))
                    done = tokens[stop - 1].end()
                    break
        return "".join([*pieces, text[done:]])

    def _mark_letter(self, found: re.Match[str]) -> str:
        text, start = found.string, found.start()
        is_offered = found["letter"] in self.letters and not _NO_LETTER.match(text, start)
        # Where the options are like "Point A" and "Point B", any "B" means the second.
        are_named = len(self._keys) > 1 and "a" in self._keys[0] and "b" in self._keys[1]
        opens = are_named or _OPENS_A_PHRASE.search(text[max(0, start - 14) : start])
        is_mention = found["open"] or (is_offered and opens)
        return chr(_BY_LETTER + LETTERS.index(found["letter"].upper())) if is_mention else found[0]

    def _bracket(self, called: re.Match[str]) -> str:
        letter, lead = called["letter"].upper(), "" if called["word"] else called[0][:-1]
        is_words = letter not in self.letters and [letter.lower()] in self._keys
        return called[0] if is_words else f"{lead}({letter})"

    def _merge(self, pair: re.Match[str]) -> str:
        """In "the third image (C)", a letter that is not on offer labels something else."""
        text, letter = pair.groups()
        agree = letter_of(letter) == letter_of(text)
        return text if letter_of(letter) not in self.letters else letter if agree else pair[0]

    def _spell_out(self, plural: re.Match[str]) -> str:
        """Write `Cameras 1 and 3` as `Camera 1 and Camera 3`."""
        spelt = re.sub(r"\b(?=[A-Z\d])", f"{plural[1]} ", plural[2])
        return spelt if plural[1].lower() in self._phrases else plural[0]


def _split_words(text: str) -> tuple[list[re.Match[str]], list[str]]:
    """Return the words that tell options apart, and the form in which each is compared."""
    tokens, keys = [], []
    for token in _TOKEN.finditer(text):
        key = token[0].lower()
        if key in _FILLERS or (key == "a" and _NO_LETTER.match(text, token.start())):
            continue
        if key[-1].isdigit():
            key = re.sub(r"(\.\d*?)0+$", r"\1", key.replace(",", "")).rstrip(".")
        elif len(key) > 3 and key not in NUMBER_WORDS:
            key = key.removesuffix("s")
        tokens.append(token)
        keys.append(str(NUMBER_WORDS.get(key, key)))
    return tokens, keys
