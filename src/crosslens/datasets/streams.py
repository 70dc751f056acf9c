"""Read-only files of a known size that are not one file on disk."""

import io
import os
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import IO, Any


class SizedStream(io.RawIOBase):
    """A subclass gives `read_on`, and this keeps the position."""

    def __init__(self, size: int) -> None:
        self._size, self._position = size, 0

    def read_on(self, most: int) -> bytes | memoryview:
        """Return at least one byte from the position on, which is before the end."""
        raise NotImplementedError

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self.read_on(len(buffer)) if self._position < self._size else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class JoinedStream(SizedStream):
    """Several files as one. Each is given by its size and a way to open it."""

    def __init__(self, parts: Sequence[tuple[int, Callable[[], IO[bytes]]]]) -> None:
        *self._starts, size = accumulate((size for size, _ in parts), initial=0)
        super().__init__(size)
        self._openers, self._part = [opener for _, opener in parts], -1
        self._file: IO[bytes] = io.BytesIO()

    def read_on(self, most: int) -> bytes:
        if (part := bisect_right(self._starts, self._position) - 1) != self._part:
            self._file.close()
            self._file, self._part = self._openers[part](), part
        self._file.seek(self._position - self._starts[part])
        return self._file.read(most)

    def close(self) -> None:
        self._file.close()
        super().close()
