"""`leaderboard build`, and whether a site that was built earlier is still right."""

from pathlib import Path

import orjson

from crosslens.core import InputError
from crosslens.core.disk import refuse_overwrite, write_json, write_whole
from crosslens.core.files import parse_as, read_json, read_text
from crosslens.core.options import PathLike
from crosslens.reporting.leaderboard.by_borda import ranking_for
from crosslens.reporting.leaderboard.by_score import ByScore
from crosslens.reporting.leaderboard.folder import HOME, Folder
from crosslens.reporting.leaderboard.records import Day
from crosslens.reporting.leaderboard.table import Leaderboard, differences, find_links
from crosslens.reporting.pages import render

_DOCUMENT, _PAGE = "leaderboard.json", "index.html"
_NOT_COMPARED = {"generated": None, "rule": None}  # the day, and prose


def leaderboard_build(
    benchmark: str, *, data: PathLike, out: PathLike, questions: PathLike | None = None
) -> Leaderboard:
    """Check the leaderboard in `data`, and write leaderboard.json and index.html to `out`.

    Args:
        benchmark: A name that `list_benchmarks` gives.
        data: The folder that holds `results/leaderboard`. An empty one gives the published rows.
        out: The site's folder.
        questions: The benchmark's files, if they are not in `data` too.

    Raises:
        InputError: Something is invalid. Nothing has been written.
    """
    board = open_ranking(benchmark, data, questions).leaderboard()
    site, page = Path(out).expanduser(), _page(board, board.document["generated"])
    refuse_overwrite(site / _PAGE, "--out", f'<a href="{_DOCUMENT}">'.encode())
    refuse_overwrite(site / _DOCUMENT, "--out", b'"rule": "')
    write_json(site / _DOCUMENT, board.document)
    write_whole(site / _PAGE, page)
    return board


def open_ranking(benchmark: str, data: PathLike, questions: PathLike | None) -> ByScore:
    folder = Folder.at(benchmark, data, questions)
    if not folder.data.exists():
        raise InputError(f"--data {data} does not exist.")
    return ranking_for(folder)


def drift(board: Leaderboard, folder: Folder, site: Path) -> list[str]:
    """Return how the site differs from what would be built now, the date aside."""
    document, page = site / _DOCUMENT, site / _PAGE
    if not document.is_file():
        return [f"{document} has not been built."]
    stored = parse_as(dict, read_json(document), document)
    generated = parse_as(Day, stored.get("generated"), f"{document}, field 'generated'")
    built = orjson.loads(orjson.dumps(board.document))
    found = [
        f"{document}: {d}." for d in differences(stored | _NOT_COMPARED, built | _NOT_COMPARED)
    ]
    if page.is_file():
        if read_text(page) != _page(board, generated):
            found.append(f"{page} is not the page that the results give.")
    # CLIP-CC-Bench's authors keep leaderboard.json beside its sources, with no page.
    elif site.resolve() != (folder.root / HOME).resolve():
        found.append(f"{page} has not been built.")
    return found


def _page(board: Leaderboard, generated: str) -> str:
    return render("leaderboard.html", board=board, generated=generated, find_links=find_links)
