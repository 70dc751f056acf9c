"""How well a description says what its reference says, from embeddings of both."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crosslens.core import MAIN, Credit, Embedding, Verdict
from crosslens.scoring.judges import Pair
from crosslens.scoring.readers import visible_text

MEASURES = ("coarse", "precision", "recall", "f1", "hm_cf")


@dataclass(frozen=True, slots=True)
class Passage:
    whole: str
    sentences: tuple[str, ...]

    @classmethod
    def of(cls, text: str) -> "Passage":
        from crosslens.scoring.sentences import split_sentences

        return cls(text, tuple(split_sentences(text)))


@dataclass(frozen=True, slots=True)
class TextPair:
    """A pair, split into the texts that have to be embedded."""

    reference: Passage
    description: Passage
    """The reply without its reasoning blocks."""
    reply: Passage
    """All of it, which is what the authors' rule scores."""

    @classmethod
    def of(cls, pair: Pair) -> "TextPair":
        reply, visible = Passage.of(pair.candidate), visible_text(pair.candidate)
        # Some tokenizers see the spaces around a text, so a plain reply is left as it is.
        description = reply if visible == pair.candidate.strip() else Passage.of(visible)
        return cls(Passage.of(pair.reference), description, reply)

    @property
    def texts(self) -> list[str]:
        passages = self.reference, self.description, self.reply
        return list(dict.fromkeys(t for p in passages for t in (p.whole, *p.sentences)))

    def verdict(self, embeddings: Mapping[str, Embedding]) -> Verdict:
        value = strict = similarity(self.reference, self.description, embeddings)
        if self.reply is not self.description:
            strict = similarity(self.reference, self.reply, embeddings)
        credits = {name: Credit(value[name], strict[name]) for name in MEASURES}
        details = {
            "sentences": len(self.description.sentences),
            "reference_sentences": len(self.reference.sentences),
            "truncated_texts": sum(embeddings[text].truncated for text in self.texts),
        }
        return Verdict({MAIN: credits["hm_cf"], **credits}, details)


def similarity(
    reference: Passage, candidate: Passage, embeddings: Mapping[str, Embedding]
) -> dict[str, float]:
    """Each of `MEASURES`. Cosines are raw, so the first three can be negative."""
    if not (reference.sentences and candidate.sentences):
        return dict.fromkeys(MEASURES, 0.0)

    def vectors(*texts: str) -> NDArray[np.float64]:
        rows = np.array([embeddings[text].vector for text in texts], dtype=np.float64)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        return rows

    def cosines(rows: tuple[str, ...], columns: tuple[str, ...]) -> NDArray[np.float64]:
        # Rounding can take a text's cosine with itself just past 1.
        return np.clip(vectors(*rows) @ vectors(*columns).T, -1, 1)

    coarse = cosines((candidate.whole,), (reference.whole,)).item()
    fine = cosines(candidate.sentences, reference.sentences)
    precision, recall = float(fine.max(axis=1).mean()), float(fine.max(axis=0).mean())
    f1 = _harmonic_mean(precision, recall)
    values = coarse, precision, recall, f1, _harmonic_mean(coarse, f1)
    return dict(zip(MEASURES, values, strict=True))


def _harmonic_mean(first: float, second: float) -> float:
    return 2 * first * second / (first + second) if first > 0 and second > 0 else 0.0
