"""A curve of loss, reward or validation score: `curve.csv` and `curve.svg`."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

from crosslens.core.charts import LineChart, Point, Series, draw_line_chart
from crosslens.core.disk import write_whole
from crosslens.core.files import write_csv

_MEANS = 10
"""The darker line averages over about one part in this many of the steps."""


def write_curve(folder: Path, rows: Sequence[Mapping[str, object]], x: str, y: str) -> None:
    """Write all of the columns to the table, and `y` against `x` to the picture."""
    header = list(dict.fromkeys(name for row in rows for name in row))
    write_csv(
        folder / "curve.csv", header, [[row.get(name, "") for name in header] for row in rows]
    )
    points = [Point(float(str(row[x])), float(str(row[y]))) for row in rows]
    points = [point for point in points if math.isfinite(point.y)]
    series = [Series(y, "#1f5fc4", points)]
    if reach := len(points) // (2 * _MEANS):
        means = [
            Point(point.x, fmean(near.y for near in points[max(0, n - reach) : n + reach + 1]))
            for n, point in enumerate(points)
        ]
        series = [
            Series(y, "#a9c4ee", points, marker=None),
            Series(f"its mean over {2 * reach + 1}", "#1f5fc4", means, marker=None),
        ]
    write_whole(folder / "curve.svg", draw_line_chart(LineChart(f"{y} by {x}", x, y, series)))
