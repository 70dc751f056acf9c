"""Embeddings on disk, by embedder and exact text.

A writer only ever adds whole files under new names, so processes and machines can share the
folder with no lock, and any file can be deleted at any time. They are NumPy archives of plain
numbers, whose checksums expose damage.
"""

import hashlib
import secrets
import zipfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import orjson

from crosslens.core import Embedding
from crosslens.core.disk import cache_folder, write_atomically, write_whole

_FORMAT = 1
_UNUSABLE = (OSError, ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile)


class EmbeddingCache:
    def __init__(self, identity: str) -> None:
        self.folder = cache_folder() / "embeddings" / f"v{_FORMAT}" / identity

    def read(self, texts: Collection[str]) -> dict[str, Embedding]:
        """Those of the texts that it holds. Only files that have one are read past their keys."""
        wanted = {_key(text): text for text in texts}
        found = {}
        for path in sorted(self.folder.glob("*.npz")):
            with suppress(*_UNUSABLE), path.open("rb") as file, np.lib.npyio.NpzFile(file) as held:
                keys = held["keys"].tolist()
                if rows := [row for row, key in enumerate(keys) if key in wanted]:
                    vectors, truncated = held["vectors"][rows], held["truncated"][rows]
                    for row, vector, cut in zip(rows, vectors, truncated.tolist(), strict=True):
                        text = wanted.pop(keys[row])
                        found[text] = Embedding(text, vector, cut)
        return found

    def write(self, embeddings: Sequence[Embedding]) -> None:
        if made := [embedding for embedding in embeddings if embedding.vector is not None]:
            with write_atomically(self.folder / f"{secrets.token_hex(8)}.npz") as file:
                np.savez(
                    file,
                    keys=np.array([_key(embedding.text) for embedding in made], dtype="V16"),
                    vectors=np.array([embedding.vector for embedding in made], dtype=np.float32),
                    truncated=np.array([embedding.truncated for embedding in made]),
                )

    def read_about(self) -> dict[str, Any] | None:
        """What the embedder said of itself, so that a full cache never has to load it."""
        with suppress(OSError, ValueError, TypeError):
            return dict(orjson.loads((self.folder / "about.json").read_bytes()))
        return None

    def write_about(self, about: Mapping[str, Any]) -> None:
        write_whole(self.folder / "about.json", orjson.dumps(about))


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]
