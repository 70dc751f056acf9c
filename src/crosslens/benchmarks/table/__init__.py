"""Benchmarks that are data: a table of questions, and a `benchmark.toml` that says how to read it."""

from crosslens.benchmarks.table.benchmark import TableBenchmark

__all__ = ["TableBenchmark"]
