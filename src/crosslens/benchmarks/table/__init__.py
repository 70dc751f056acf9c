"""Benchmarks that are data: a table of questions, and the `benchmark.toml` that describes it."""

from crosslens.benchmarks.table.benchmark import TableBenchmark

__all__ = ["TableBenchmark"]
