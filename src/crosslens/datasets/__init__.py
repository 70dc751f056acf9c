"""The installed benchmarks, and downloading their files."""

from crosslens.datasets.catalogue import Listed, list_benchmarks
from crosslens.datasets.downloads import Fetched, fetch

__all__ = [
    "Fetched", "Listed", "fetch", "list_benchmarks",
]  # fmt: skip
