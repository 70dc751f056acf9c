"""Where a user's files and their imports lie, found without running any of them."""

import ast
import os
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path


def find_root(source: str | Path) -> Path:
    """Return the folder from which a file is imported: its own, or the one above its package."""
    folders = Path(os.path.abspath(source)).parents
    return next((f for f in folders if not (f / "__init__.py").is_file()), folders[0])


def find_package(source: str | Path) -> str:
    """Return the dotted name of the package that a file is in, which is empty for a script."""
    return ".".join(Path(os.path.abspath(source)).parent.relative_to(find_root(source)).parts)


def find_project(source: str) -> Path:
    """Return the folder that moves with a source file: its repository, or else its root."""
    if not os.path.isfile(source):  # a notebook's cell
        source = os.path.basename(source)
    folders = Path(os.path.abspath(source)).parents
    marks = ".git", "pyproject.toml"
    found = (f for f in folders if any((f / mark).exists() for mark in marks))
    return next(found, find_root(source))


def strip_project(text: str, project: Path) -> str:
    """Return a path in the project from there, and any other text as it is."""
    is_inside = (text + os.sep).startswith(f"{project}{os.sep}")
    return os.path.relpath(text, project) if is_inside else text


def resolve_import(name: str, level: int, source: str) -> str:
    """Return the whole name of a module that a file imports with `level` leading dots."""
    above = find_package(source).split(".") if level else []
    return ".".join(filter(None, [*above[: len(above) + 1 - level], name]))


def list_imports(tree: ast.AST, source: str) -> Iterator[str]:
    """Yield the name of everything that some code imports, which may or may not be a module."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_import(node.module or "", node.level, source)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def find_module_files(name: str, source: str) -> Iterator[str]:
    """Yield the Python files that are run when `source` imports this name, outermost first."""
    top, *inner = name.split(".")
    spec = find_imported(top) or find_beside(top, source)
    while spec:
        if spec.origin and spec.origin.endswith(".py"):
            yield os.path.abspath(spec.origin)
        folders = [*(spec.submodule_search_locations or ())]
        spec = PathFinder.find_spec(inner.pop(0), folders) if inner and folders else None


def find_imported(name: str) -> ModuleSpec | None:
    """Return the top-level module that this process would import by a name."""
    with suppress(ImportError, ValueError):
        return find_spec(name)
    return None


def find_beside(name: str, source: str) -> ModuleSpec | None:
    """Return the top-level module of a name that lies with a file."""
    return PathFinder.find_spec(name, [str(find_root(source)), os.path.dirname(source)])
