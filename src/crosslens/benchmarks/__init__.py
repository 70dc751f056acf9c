"""One module or folder for each benchmark: its files, protocol, prompts and aggregation."""

from crosslens.benchmarks.authors_format import AuthorsFormat
from crosslens.benchmarks.base import (
    Benchmark,
    Card,
    Download,
    Published,
    Result,
    mean_of,
    pooled,
    pooled_by,
)
from crosslens.benchmarks.overview import Overview, survey_questions
from crosslens.benchmarks.registry import BenchmarkLike, benchmark_names, find_benchmark
from crosslens.scoring.judges import Inquiry, Pair, fenced

__all__ = [
    "AuthorsFormat", "Benchmark", "BenchmarkLike", "Card", "Download", "Inquiry", "Overview",
    "Pair", "Published", "Result", "benchmark_names", "fenced", "find_benchmark", "mean_of",
    "pooled", "pooled_by", "survey_questions",
]  # fmt: skip
