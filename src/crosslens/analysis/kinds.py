"""The kinds of error that a judge chooses from: a paper's, or the user's own."""

from pathlib import Path

from crosslens.core import InputError
from crosslens.core.files import Row, column_name, each_row, read_rows, read_templates
from crosslens.core.options import PathLike

TEMPLATES = Path(__file__).with_name("prompts.toml")
UNCLEAR = "unclear"
MAX_KINDS = 50

_PUBLISHED = ("mmsi", "crossvid")


def read_kinds(source: PathLike) -> dict[str, str]:
    """Each kind's description by its name, from `mmsi`, `crossvid` or a file."""
    path = Path(source).expanduser()
    if (paper := str(source).casefold().removesuffix("-video")) in _PUBLISHED:
        templates = read_templates(TEMPLATES).items()
        return {n.partition(".")[2]: text for n, text in templates if n.startswith(f"{paper}.")}
    if not path.is_file():
        raise InputError(f"--kinds {source} is not mmsi, crossvid or a file.")
    pairs = list(read_templates(path).items()) if path.suffix.lower() == ".toml" else _rows(path)
    pairs = [(" ".join(name.split()), " ".join(text.split())) for name, text in pairs]
    pairs = [pair for pair in pairs if column_name(pair[0]) != UNCLEAR]
    if nameless := [name for name, _ in pairs if not any(map(str.isalnum, name))]:
        raise InputError(f"{path}: {nameless[0]!r} cannot be the name of a kind. Remove it.")
    names = [column_name(name) for name, _ in pairs]
    if not 2 <= len(names) <= MAX_KINDS:
        raise InputError(f"{path} must name from 2 to {MAX_KINDS} kinds, not {len(names):,}.")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{path} names the kind {repeated[0]!r} twice. Keep one.")
    return dict(pairs)


def _rows(path: Path) -> list[tuple[str, str]]:
    def pair(row: Row) -> tuple[str, str]:
        return row.read("name", str), str(row.get("description") or "")

    rows = read_rows(path, ("name", "description"), ("name",))
    if len(rows) == 1 and "name" not in rows[0]:  # one JSON object, from name to description
        return [(name, str(text or "")) for name, text in rows[0].items()]
    return each_row(rows, pair)
