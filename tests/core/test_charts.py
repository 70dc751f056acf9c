"""Line charts, read back from their SVG."""

import random

import pytest
from defusedxml import ElementTree

from crosslens.core.charts import LineChart, Point, Series, choose_ticks, draw_line_chart


def test_ticks_cover_any_values_and_stay_few():
    rng = random.Random(0)
    for _ in range(500):
        size = 10 ** rng.uniform(-5, 7)
        values = [rng.uniform(-size, size) for _ in range(rng.randint(1, 4))]
        ticks = choose_ticks(values)
        assert ticks[0] <= min(values) <= max(values) <= ticks[-1] and 2 <= len(ticks) <= 8


@pytest.mark.parametrize("logarithmic", [False, True])
def test_a_point_stands_at_the_ticks_of_its_values(logarithmic):
    points = [Point(8, 20), Point(16, 40, (30, 60), "<b>"), Point(32, 50)]
    chart = LineChart("A & B", "frames", "score", [Series("<m>", "red", points)], "", logarithmic)
    nodes = list(ElementTree.fromstring(draw_line_chart(chart)).iter())
    texts = {node.text: node for node in nodes if node.tag.endswith("text")}
    (marker,) = [n for n in nodes if n.get("y") and n.findtext("*/{*}title") == "<b>"]
    assert marker.get("x") == texts["16"].get("x") and "<m>" in texts
    assert float(marker.get("y")) == pytest.approx(float(texts["40"].get("y")) - 4)
    first, last = (float(texts[x].get("x")[:-1]) for x in ("8", "32"))
    share = (float(marker.get("x")[:-1]) - first) / (last - first)
    assert share == pytest.approx(1 / 2 if logarithmic else 1 / 3, abs=0.001)


def test_a_chart_of_no_points_or_one_is_drawn():
    for points in ([], [Point(0, 0)]):
        assert "</svg>" in draw_line_chart(LineChart("T", "x", "y", [Series("s", "red", points)]))
