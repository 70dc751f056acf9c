"""A report's folder, which may also hold other files. Only what a report wrote is replaced."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import orjson

from crosslens.core import InputError
from crosslens.core.disk import hold_lock, write_whole
from crosslens.core.errors import join_names
from crosslens.core.files import parse_as, read_json

INDEX = "index.html"

_FORMAT = 1
_OWN = ".crosslens-report"

_Ledger = Mapping[str, list[str]]
"""The digests that each file may have. It has two while one report replaces another."""


@contextmanager
def open_draft(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files then take the place of the last report's in `folder`."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder to write the report into.")
    ledger, draft = folder / _OWN / "files.json", folder / _OWN / "draft"
    _refuse_foreign(folder, [INDEX], _read(ledger))
    ledger.parent.mkdir(parents=True, exist_ok=True)
    with hold_lock(folder / _OWN / "lock"):
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            yield draft
            _publish(draft, folder, ledger)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _publish(draft: Path, folder: Path, ledger: Path) -> None:
    old = _read(ledger)
    paths = (path for path in draft.rglob("*") if path.is_file())
    new = {path.relative_to(draft).as_posix(): [_digest(path)] for path in paths}
    both = {name: [*old.get(name, ()), *new.get(name, ())] for name in {**old, **new}}
    _refuse_foreign(folder, new, both)
    _write(ledger, both)
    for parent in {(folder / name).parent for name in new}:
        parent.mkdir(parents=True, exist_ok=True)
    for name in sorted(new, key=lambda name: name.endswith(".html")):
        (draft / name).replace(folder / name)
    for name in old.keys() - new.keys():
        path = folder / name
        if path.resolve().is_relative_to(folder.resolve()) and _is_ours(path, old[name]):
            path.unlink()
            with suppress(OSError):  # it holds other files
                path.parent.rmdir()
    _write(ledger, new)


def _refuse_foreign(folder: Path, names: Iterable[str], known: _Ledger) -> None:
    present = (name for name in names if (folder / name).exists())
    if foreign := [name for name in present if not _is_ours(folder / name, known.get(name, []))]:
        raise InputError(
            f"{folder} holds files that were edited or are not a report's: "
            f"{join_names(foreign, 3)}. Move them away, or choose another --out."
        )


def _is_ours(path: Path, digests: list[str]) -> bool:
    return path.is_file() and _digest(path) in digests


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def _read(ledger: Path) -> _Ledger:
    if not ledger.exists():
        return {}
    stored = parse_as(dict[str, object], read_json(ledger), str(ledger))
    if stored.get("format") != _FORMAT:
        raise InputError(f"{ledger} was written by another crosslens. Choose another --out.")
    return parse_as(dict[str, list[str]], stored.get("files"), str(ledger))


def _write(ledger: Path, files: _Ledger) -> None:
    write_whole(ledger, orjson.dumps({"format": _FORMAT, "files": files}))
