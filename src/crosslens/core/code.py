"""A user's own Python: loading `FILE.py:NAME`, and saying where it failed."""

import ast
import os
import re
import sys
import traceback
from collections.abc import Sequence
from functools import partial
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from crosslens.core.errors import InputError, unknown
from crosslens.core.identity import digest_file
from crosslens.core.imports import (
    find_beside,
    find_imported,
    find_package,
    find_root,
    list_imports,
)
from crosslens.core.options import user_path
from crosslens.core.protocol import digest
from crosslens.core.reads import Reads, is_users_file

MODULE_PREFIX = "_crosslens_user_"

_loaded: dict[str, tuple[str, ModuleType, Reads]] = {}
"""By file: its digest, its module, and what it read as it ran."""


def is_reference(text: str) -> bool:
    return re.search(r"\.py(:\w*)?$", text, re.IGNORECASE) is not None


def split_reference(reference: str) -> tuple[Path, str]:
    file, _, name = reference.rpartition(":")
    if not (file and name.isidentifier()):
        raise InputError(f"{reference!r} must be a file and a name in it, such as mine.py:answer.")
    if not user_path(file).is_file():
        raise InputError(f"{file} does not exist. Give a file's path, as in lab/mine.py:{name}.")
    return user_path(file), name


def load_code(reference: str) -> Any:
    """Run the file, as a script's import would, and return what it calls NAME."""
    path, name = split_reference(reference)
    content, module, reads = _loaded.get(str(path), (None, None, None))
    if not (module and reads) or content != digest_file(path) or reads.is_stale():
        module = _run_file(path, digest_file(path))
    if not hasattr(module, name):
        public = [key for key, value in vars(module).items() if _is_defined_in(value, module)]
        raise unknown(f"name in {path.name}:", name, public or ["none"])
    return getattr(module, name)


def make_reads(sources: Sequence[str]) -> Reads:
    """Return a record of what these files read, which begins with what they read as they loaded."""
    return Reads(sources, [_loaded[source][2] for source in sources if source in _loaded])


def name_of(code: object) -> str:
    if isinstance(code, partial):
        return name_of(code.func)
    return str(getattr(code, "__name__", type(code).__name__)).strip("<>")


def describe_failure(error: Exception) -> str:
    """Say what a user's code raised, and at which of the user's lines."""
    called = place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        file = frame.f_code.co_filename
        if package != "crosslens" and package not in sys.stdlib_module_names:
            called = called or package  # an installed plug-in lies among the libraries
            if package == called or is_users_file(file):
                place = f" ({Path(file).name}, line {line})"
    return f"{type(error).__name__}: {error}{place}"


def _run_file(path: Path, content: str) -> ModuleType:
    package, name = find_package(path), MODULE_PREFIX + digest(str(path), content)
    spec = spec_from_file_location(f"{package}.{name}".lstrip("."), path)
    if spec is None:
        raise InputError(f"{path} is not a Python file.")
    for folder in map(str, (find_root(path), path.parent)):
        if folder not in sys.path:  # so that it can import its package and the files beside it
            sys.path.append(folder)
    sys.modules[spec.name] = module = module_from_spec(spec)
    try:
        # Python's cached bytecode would miss an edit that is made within the same second.
        tree = ast.parse(path.read_bytes(), path)
        _refuse_namesakes(tree, str(path))
        with (reads := Reads([str(path)])).listen():
            exec(compile(tree, path, "exec"), vars(module))
    except Exception as error:
        raise InputError(f"{path} cannot be loaded. {describe_failure(error)}") from error
    _loaded[str(path)] = content, module, reads
    return module


def _refuse_namesakes(tree: ast.Module, source: str) -> None:
    """Two copies of a project may each have a `utils.py`, and both would get the first."""
    for name in sorted({each.partition(".")[0] for each in list_imports(tree, source)}):
        specs = find_beside(name, source), find_imported(name)
        meant, found = (spec.origin if spec and spec.has_location else None for spec in specs)
        if meant and found and is_users_file(found) and not _is_same_file(meant, found):
            raise ImportError(
                f"Its `{name}` would be {found}, and not {meant}. Rename one of the two, or run "
                "each in a process of its own."
            )


def _is_same_file(first: str, second: str) -> bool:
    """One that is gone has moved along with its project."""
    return not os.path.exists(second) or os.path.samefile(first, second)


def _is_defined_in(value: object, module: ModuleType | None) -> bool:
    return callable(value) and getattr(value, "__module__", None) == getattr(module, "__name__", "")
