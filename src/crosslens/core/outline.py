"""Tells when a user's function has changed, by a digest of it and of all that it uses."""

import ast
import dis
import inspect
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property, partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from crosslens.core.code import name_of
from crosslens.core.containers import spell, unpack
from crosslens.core.imports import (
    find_module_files,
    find_project,
    list_imports,
    resolve_import,
    strip_project,
)
from crosslens.core.progress import notify
from crosslens.core.protocol import digest
from crosslens.core.reads import is_users_file
from crosslens.core.state import (
    CONSTANTS,
    is_state,
    list_reassigned,
    parse_source,
    read_text,
    read_tree,
)

_DEEPEST, _DEEPEST_OBJECT = 8, 3
_MOST_OBJECTS = 100

_imported: dict[int, tuple[CodeType, str]] = {}
"""The text of each function as it was first seen, which is what runs whatever its file becomes."""
_first_texts: dict[str, str] = {}
"""The text of each module that is imported late, as it was first seen."""


def describe_code(code: Callable[..., Any]) -> str:
    """Return its name with a digest of its code and of all that it uses from the user's files."""
    outline = _Outliner(find_project(find_source(code))).outline(code)
    return f"{name_of(code)}:{digest(outline)[:8]}"


def list_sources(code: Callable[..., Any]) -> list[str]:
    """Return the user's files in which the code, and all that it calls, is written."""
    outliner = _Outliner(find_project(source := find_source(code)))
    outliner.outline(code)
    return [source, *sorted(filter(is_users_file, outliner.sources - {source}))]


def find_source(code: Any) -> str:
    """Return the file that a function or an object's class is written in."""
    if isinstance(code, partial):
        return find_source(code.func)
    if inspect.isfunction(code := inspect.unwrap(code)) or inspect.ismethod(code):
        return str(code.__code__.co_filename)
    return str(getattr(sys.modules.get(type(code).__module__), "__file__", None) or "<unknown>")


def _is_users_module(module: object) -> bool:
    return bool(file := getattr(module, "__file__", None)) and is_users_file(str(file))


def _is_own(value: object) -> bool:
    """Whether a function, a class or an object's class is written by the user."""
    home = str(getattr(value, "__module__", None))
    return home == "__main__" or _is_users_module(sys.modules.get(home))


class _Outliner:
    """Lists what decides how a function behaves, in a form that is the same in any process."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self._seen: dict[int, object] = {}
        self._modules: set[str] = set()
        self.sources: set[str] = set()

    def outline(self, value: Any) -> object:
        if isinstance(value, str | Path):
            return repr(strip_project(str(value), self._project))
        if isinstance(value, int | float | None):
            return repr(value)
        if isinstance(value, tuple):
            return list(map(self.outline, value))
        if not callable(value) or id(value) in self._seen:
            return None
        self._seen[id(value)] = value  # it is kept, so that nothing else gets its id
        if isinstance(value, partial):
            given = [each if callable(each) else _freeze(each) for each in value.args]
            named = [(k, v if callable(v) else _freeze(v)) for k, v in value.keywords.items()]
            return self.outline((value.func, *given, *named))
        if inspect.ismethod(value):
            return self.outline((value.__func__, *_list_instance(value.__self__)))
        if not inspect.isfunction(value := inspect.unwrap(value)):
            return self.outline(_list_instance(value))
        names, file = _list_names(value.__code__), value.__code__.co_filename
        own = _find_globals(value.__globals__, names, file, set())
        captured = _settle(inspect.getclosurevars(value).nonlocals, file)
        defaults = _settle(_name_defaults(value), file)
        self.sources.add(file)
        imported = self._digest_modules([*_list_late_imports(value.__code__)], file)
        return [self._read_source(value), self.outline((*own, *captured, *imported, *defaults))]

    def _digest_modules(self, names: list[str], source: str) -> Iterator[str]:
        """Yield a digest of each of the project's modules that these imports would run."""
        due = [(name, source) for name in names]
        while due:
            for file in find_module_files(*due.pop()):
                is_own = is_users_file(file) and Path(file).is_relative_to(self._project)
                if is_own and file not in self._modules:
                    self._modules.add(file)
                    self.sources.add(file)
                    if _first_texts.setdefault(file, text := read_text(file)) != text:
                        _report_edit(file, text)
                    content, imports = _survey_module(file, text)
                    due += [(name, file) for name in imports]
                    yield content

    def _read_source(self, function: Any) -> object:
        code = function.__code__
        if id(code) not in _imported:
            try:
                _imported[id(code)] = code, inspect.getsource(function)
            except OSError:  # it was typed at a prompt
                return self._outline_bytecode(code)
        elif (text := read_text(code.co_filename)) and _imported[id(code)][1].strip() not in text:
            _report_edit(code.co_filename, text)
        return _imported[id(code)][1]

    def _outline_bytecode(self, code: CodeType) -> object:
        inner = [self._outline_bytecode(c) for c in code.co_consts if isinstance(c, CodeType)]
        return code.co_code.hex(), code.co_names, self.outline(code.co_consts), inner


@cache
def _report_edit(file: str, text: str) -> None:
    notify(f"{file} has been edited, but runs as it was imported until you reload it or restart.")


def _find_globals(
    scope: dict[str, Any], names: set[str], file: str, visited: set[int]
) -> Iterator[object]:
    """Yield what these names mean in a module, and in the modules and objects that they lead to."""
    visited.add(id(scope))
    for name in sorted(names & scope.keys()):
        if is_state(name, value := scope[name], file):
            yield tuple(_find_assignments(name, scope))
        elif isinstance(value, ModuleType):
            if _is_users_module(value) and id(vars(value)) not in visited:
                yield from _find_globals(vars(value), names, str(value.__file__), visited)
        elif callable(value):
            if getattr(value, "__module__", None) == scope.get("__name__") or _is_own(value):
                yield value
        elif isinstance(value, CONSTANTS):
            yield _freeze(value)
        else:
            yield tuple(_find_assignments(name, scope))
            if isinstance(value, Namespace):  # a script's other arguments may be about the run
                value = {key: each for key, each in vars(value).items() if key in names}
            yield _freeze(value)


def _settle(values: Mapping[str, object], *files: str, depth: int = 0) -> Iterator[object]:
    """Yield each name with its value, unless that is running state."""
    for name, value in values.items():
        if not any(is_state(name, value, file) for file in files):
            yield name, value if callable(value) else _freeze(value, depth)


def _freeze(value: Any, depth: int = 0) -> object:
    """Return settings and the user's code as tuples, which are outlined. Others give None."""
    if depth > _DEEPEST:
        return None
    if type(value) in (str, int, float):  # first, as most of a large table is these
        return value
    kind = type(value) if _is_own(type(value)) else None
    if (text := spell(value)) is not None:
        return kind, text
    if (contents := unpack(value)) is not None:
        # A long collection holds data, and looking into each of its objects would take long.
        inner = max(depth, _DEEPEST_OBJECT) if len(contents) > _MOST_OBJECTS else depth
        return kind, *(_freeze(item, inner + 1) for item in contents)
    if isinstance(value, CONSTANTS):
        return value
    if callable(value):
        is_followed = _is_own(value) or isinstance(value, partial)
        return value if is_followed else getattr(value, "__qualname__", None)
    return _list_instance(value, depth + 1) if kind and depth <= _DEEPEST_OBJECT else kind


def _find_assignments(name: str, scope: dict[str, Any]) -> Iterator[str]:
    """Yield how an object is written. What it holds by now may be running state."""
    tree = read_tree(scope.get("__file__") or "<frozen")
    for statement in tree.body if tree else ():
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            targets = getattr(statement, "targets", None) or [vars(statement)["target"]]
            if name in map(ast.unparse, targets):
                yield ast.unparse(statement)
        elif isinstance(statement, ast.ImportFrom):
            module = resolve_import(statement.module or "", statement.level, scope["__file__"])
            source = sys.modules.get(module)
            for alias in statement.names:
                if source and name == (alias.asname or alias.name):
                    yield from _find_assignments(alias.name, vars(source))


def _list_instance(value: object, depth: int = 0) -> tuple[object, ...]:
    """Return the members of a class, or those of an object's class and its own attributes."""
    if inspect.isclass(value):
        return tuple(_list_members(value))
    slots = inspect.getmembers_static(type(value), inspect.ismemberdescriptor)
    held = {name: getattr(value, name, None) for name, _ in slots if _is_own(type(value))}
    held |= getattr(value, "__dict__", {})
    files = _list_files(type(value))
    # An object that is not itself called, such as a monitor, may set anything as it works.
    changing = set() if callable(value) else set().union(*map(list_reassigned, files))
    attributes = {f".{name}": each for name, each in held.items() if name not in changing}
    return type(value), *_settle(attributes, *files, depth=depth)


def _name_defaults(function: Any) -> dict[str, object]:
    """`inspect.signature` would evaluate annotations, whose names may be for type checkers only."""
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    last = zip(reversed(names), reversed(function.__defaults__ or ()), strict=False)
    return dict(last) | (function.__kwdefaults__ or {})


def _list_names(code: CodeType) -> set[str]:
    inner = (_list_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _list_late_imports(code: CodeType) -> Iterator[str]:
    """Yield the names that a function imports only once it runs."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            module = resolve_import(step.argval, level.argval, code.co_filename)
            yield from (f"{module}.{name}" for name in names.argval or [""])
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _list_late_imports(inner)


@cache
def _survey_module(file: str, text: str) -> tuple[str, list[str]]:
    """Return a digest of a module, but for its comments and layout, and what it imports."""
    tree = parse_source(text) or ast.Module([], [])
    return digest(ast.unparse(tree)), [*list_imports(tree, file)]


def _list_members(kind: type) -> Iterator[object]:
    """Yield the methods and constants of a class, and those that it has from the user's others."""
    for base in kind.__mro__:
        if base is not kind and not _is_own(base):
            continue
        data = {}
        for name, member in vars(base).items():
            if isinstance(member, property):
                member = member.fget
            elif isinstance(member, cached_property):
                member = member.func
            if inspect.isfunction(function := getattr(member, "__func__", member)):
                yield function
            elif not name.startswith("__") and isinstance(member, (*CONSTANTS, list, dict, set)):
                data[f".{name}"] = member
        yield from _settle(data, *_list_files(kind))


def _list_files(kind: type) -> list[str]:
    """Return the user's files, or a notebook's cells, in which a class is written."""
    bases = [*filter(_is_own, kind.__mro__)]
    files = {str(getattr(sys.modules.get(base.__module__), "__file__", "")) for base in bases}
    members = (member for base in bases for member in vars(base).values())
    files |= {member.__code__.co_filename for member in members if inspect.isfunction(member)}
    return [*filter(read_tree, files)] or ["<unknown>"]
