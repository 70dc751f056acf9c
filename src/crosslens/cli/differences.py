"""Printing a difference between two scores, for every command that shows one."""

from typing import TYPE_CHECKING

from crosslens.core.values import percent, points

if TYPE_CHECKING:
    from crosslens.runs import Difference

HEADER = ("95% interval", "p (Holm)", "n")


def cells(found: "Difference") -> list[str]:
    """Before, after and the difference in points, then the columns of `HEADER`."""
    return [
        percent(found.before),
        percent(found.after),
        points(found.value) + ("*" if found.is_significant else " "),
        f"{points(found.low)} to {points(found.high)}",
        "<0.001" if found.p_holm < 0.001 else f"{found.p_holm:.3f}",
        f"{found.n:,}" + (f" of {found.n + found.pending:,}" if found.pending else ""),
    ]
