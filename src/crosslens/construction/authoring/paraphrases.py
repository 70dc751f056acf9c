"""Other words for templated questions, from a model that cannot know the key.

It is shown a question without its options, and each option alone. So the options keep their
order, and one that is right here and wrong elsewhere reads the same in both places.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

import orjson
from nltk.stem.porter import PorterStemmer

from crosslens.construction.authoring.authors import PROMPTS, Authors, field_in
from crosslens.construction.claims import Act, Claim, words
from crosslens.construction.rows import Record, reworded
from crosslens.scoring.judges import fenced

_GRAMMAR = {"a", "an", "the", "is", "are", "be", "do", "does", "that", "this", "these", "it"}
_FRAMING = {"in", "of", "to", "at", "for", "what", "which", "one", "event", "happen", "occur"}
"""Free to come and go, but only outside the descriptions."""
_SAME = {"begin": "start", "video": "footag", "clip": "footag", "sequenc": "order"}

_stem = cache(PorterStemmer().stem)

_Text = tuple[str, str, tuple[str, ...]]
"""Its kind, its words, and the descriptions in it."""


def reworded_rows(authors: Authors, rows: Sequence[Record]) -> list[Record]:
    """Any text whose rewording fails the check stays as its template has it."""

    def reword(item: _Text) -> str:
        kind, text, descriptions = item

        def read(reply: str) -> str:
            new = " ".join(field_in(reply, "text", str).split())
            check_meaning(text, new, descriptions)
            return new

        prompt = PROMPTS.text("reword", kind=kind, text=fenced(text))
        return authors.ask(authors.writer, [prompt], read)

    own = [_texts(row["provenance"]["claim"]) for row in rows]
    due = list(dict.fromkeys(text for texts in own for text in texts))
    fresh = dict(zip(due, authors.each("rewordings", reword, due), strict=True))
    done = []
    for row, texts in zip(rows, own, strict=True):
        question, *options = (fresh[text] or text[1] for text in texts)
        plain = row.get("options", [])
        if not options or len({option.casefold() for option in options}) < len(options):
            options = plain
        if (question, options) != (row["question"], plain):
            # The digest of its claim has to be the one that `verify` gets from the file.
            row = reworded(orjson.loads(orjson.dumps(row)), question, options, authors.writer_spec)
        done.append(row)
    return done


def check_meaning(old: str, new: str, descriptions: Sequence[str]) -> None:
    """Raise ValueError unless `new` has the meaning-bearing words of `old` and no others, and
    each description is whole, in its turn, and still after the word that ties it in."""
    before, after = _meaning(old, _FRAMING), _meaning(new, _FRAMING)
    if lost := Counter(before) - Counter(after):
        raise ValueError(f"it lost words that begin {', '.join(lost)}")
    if added := Counter(after) - Counter(before):
        raise ValueError(f"it added words that begin {', '.join(added)}")
    if ("?" in old) != ("?" in new) or set(re.findall(r"[^\w\s,.:;'?]", new)) - set(old):
        raise ValueError("it changed the marks that the text has")
    was, now = _spaced(before), _spaced(after)
    for text in sorted(descriptions, key=lambda text: old.casefold().find(text.casefold())):
        phrase = _spaced(_meaning(text, _FRAMING))
        if not (found := re.search(rf"(?: \S+)?{re.escape(phrase)}", was)):
            continue
        at = now.find(found[0])
        if at < 0 or _spaced(_meaning(text)) not in _spaced(_meaning(new)):
            raise ValueError(f"it moved or changed {text!r}")
        was, now = was[found.start() + 1 :], now[at + 1 :]


def _texts(claim: Claim) -> list[_Text]:
    """The question, then the options if they are sentences. Names and numbers have one wording."""
    found: list[_Text] = [("question", claim.question(), tuple(map(words, claim.slots.values())))]
    if len(claim.answers) > 1 and all(isinstance(answer, Act) for answer in claim.answers):
        found += [("answer", text, (text,)) for text in claim.answer_texts()]
    return found


def _meaning(text: str, free: frozenset[str] | set[str] = frozenset()) -> list[str]:
    # A capital A is a name, as in Camera A, unless it begins a sentence.
    tokens = re.findall(r"\w+|%", re.sub(r"(?<=\w )A\b|\bA\b(?! [a-z])", "A_", text).casefold())
    stems = [_stem(token) for token in tokens if token not in _GRAMMAR]
    return [_SAME.get(stem, stem) for stem in stems if stem not in free]


def _spaced(stems: Sequence[str]) -> str:
    return "".join(f" {stem}" for stem in stems) + " "
