"""Batches whose size is set by their tokens."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

Item = TypeVar("Item")


def split_into_batches(sizes: Mapping[Item, int], most_tokens: int) -> Iterator[list[Item]]:
    """Yield items of like length, within `most_tokens` once padded. The longest come first."""
    items = sorted(sizes, key=sizes.__getitem__, reverse=True)
    start = 0
    while start < len(items):
        count = max(1, most_tokens // max(1, sizes[items[start]]))
        yield items[start : start + count]
        start += count
