"""The language model reads the start of a prompt once, however many prompts begin with it."""

from contextlib import suppress

import numpy as np
import torch
from cachetools import LRUCache
from numpy.typing import NDArray

from crosslens.core import Request
from crosslens.models.local.batches import TokenizedPrompt, list_media, name_media
from crosslens.models.local.states import PrefixReader, PrefixState

_MAX_BYTES = 4 << 30
_SHARE_OF_FREE_GPU_MEMORY = 0.25
_MAX_STATES = 256
"""Every one is compared with each new prompt."""
_LEAST_SHARE = 1 / 8
"""Going on from a state needs a slower kind of attention, which a few tokens do not pay for."""

_Key = tuple[tuple[str, ...], bytes]
"""The names of a prompt's images and videos, and the marks of the tokens that were read."""


class PrefixCache:
    """States stay on the model's device, and the least recently used go first."""

    def __init__(self, reader: PrefixReader, device: torch.device) -> None:
        self.reader = reader
        room = _MAX_BYTES
        if device.type == "cuda":
            room = int(torch.cuda.mem_get_info(device)[0] * _SHARE_OF_FREE_GPU_MEMORY)
        self._states: LRUCache[_Key, PrefixState] = LRUCache(
            room, lambda state: max(state.nbytes, room // _MAX_STATES)
        )

    def has_seen(self, request: Request) -> bool:
        """Tell whether a state is kept for a prompt with the same images and videos."""
        names = tuple(map(name_media, list_media(request)))
        return any(kept == names for kept, _ in self._states)

    def read(self, prompt: TokenizedPrompt) -> tuple[PrefixState, int]:
        """Return the state before the prompt's last token, and how many tokens were not read."""
        # Linear attention cannot go back, so it is kept where prompts tend to part.
        stop = prompt.frames_end if self.reader.is_recurrent else prompt.length - 1
        marks = prompt.marks[:stop]
        key, reused = max(
            ((key, self._count_usable(key, marks)) for key in self._states),
            key=lambda found: found[1],
            default=(None, 0),
        )
        start = self._states[key].shorten(reused) if key and reused else None
        state = self.reader.read(prompt, stop, start)
        if reused < stop:
            names = tuple(name_media(span.media) for span in prompt.spans)
            if key and key[0] == names and reused >= prompt.frames_end:  # one of these is enough
                del self._states[key]
            with suppress(ValueError):  # it is larger than the whole cache
                self._states[names, marks.tobytes()] = state
        return self.reader.read(prompt, prompt.length - 1, state), reused

    def clear(self) -> None:
        self._states.clear()

    def _count_usable(self, key: _Key, marks: NDArray[np.int64]) -> int:
        kept = np.frombuffer(key[1], marks.dtype)
        shorter = min(len(kept), len(marks))
        common = int(np.append(kept[:shorter] != marks[:shorter], True).argmax())
        is_partial = self.reader.is_recurrent and common < len(kept)
        return 0 if is_partial or common < _LEAST_SHARE * len(marks) else common
