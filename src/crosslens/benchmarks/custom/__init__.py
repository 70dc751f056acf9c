"""A user's own questions about their own footage."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from crosslens.benchmarks.table import TableBenchmark
from crosslens.benchmarks.table.declaration import FILE_NAME
from crosslens.core.files import read_toml


class Custom(TableBenchmark):
    """A table whose columns are inferred, but for what a `benchmark.toml` beside it declares."""

    def __init__(self, content: Mapping[str, Any] | None = None, where: object = "custom") -> None:
        super().__init__(content or {}, where)
        self.name, self.declaration = "custom", content
        self.card = replace(
            self.card,
            title=self.card.title or "Your own questions",
            about=self.card.about or "Questions about your own footage, in a table or JSON file.",
            is_own=True,
        )

    def for_data(self, data: Path) -> "Custom":
        path = (data if data.is_dir() else data.parent) / FILE_NAME
        return Custom(read_toml(path), path) if path.is_file() else self
