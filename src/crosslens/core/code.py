"""A user's own Python: loading `FILE.py:NAME`, and telling when a function has changed."""

import ast
import dis
import inspect
import linecache
import os
import re
import sys
import traceback
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import lru_cache, partial
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

from crosslens.core.errors import InputError, unknown
from crosslens.core.identity import digest_file
from crosslens.core.options import user_path
from crosslens.core.protocol import digest
from crosslens.core.reads import Reads, is_users_file

MODULE_PREFIX = "_crosslens_user_"

_CONSTANTS = str, int, float, Path, tuple, type(None)
_MUTATORS = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "clear"}
_DEEPEST = 8

_loaded: dict[str, tuple[str, ModuleType, Reads]] = {}
"""By file: its digest, its module, and what it read as it ran."""


def is_reference(text: str) -> bool:
    return re.search(r"\.py(:\w*)?$", text, re.IGNORECASE) is not None


def split_reference(reference: str) -> tuple[Path, str]:
    file, _, name = reference.rpartition(":")
    if not (file and name.isidentifier()):
        raise InputError(f"{reference!r} must be a file and a name in it, such as mine.py:answer.")
    if not user_path(file).is_file():
        raise InputError(f"{file} does not exist.")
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


def find_source(code: Any) -> str:
    """Return the file that a function or an object's class is written in."""
    if isinstance(code, partial):
        return find_source(code.func)
    if inspect.isfunction(code := inspect.unwrap(code)) or inspect.ismethod(code):
        return str(code.__code__.co_filename)
    return str(getattr(sys.modules.get(type(code).__module__), "__file__", None) or "<unknown>")


def find_project(source: str) -> Path:
    """Return the folder that moves with a source file: its repository, or else its own."""
    folders = Path(os.path.abspath(source)).parents
    marks = ".git", "pyproject.toml"
    return next((f for f in folders if any((f / mark).exists() for mark in marks)), folders[0])


def strip_project(text: str, project: Path) -> str:
    """Return a path in the project from there, and any other text as it is."""
    is_inside = (text + os.sep).startswith(f"{project}{os.sep}")
    return os.path.relpath(text, project) if is_inside else text


def name_of(code: object) -> str:
    if isinstance(code, partial):
        return name_of(code.func)
    return str(getattr(code, "__name__", type(code).__name__)).strip("<>")


def describe_code(code: Callable[..., Any]) -> str:
    """Return its name with a digest of its code and of all that it uses from the user's files."""
    outline = _Outliner(find_project(find_source(code))).outline(code)
    return f"{name_of(code)}:{digest(outline)[:8]}"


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
    spec = spec_from_file_location(MODULE_PREFIX + digest(str(path), content), path)
    if spec is None:
        raise InputError(f"{path} is not a Python file.")
    if str(path.parent) not in sys.path:  # so that it can import the files beside it
        sys.path.append(str(path.parent))
    sys.modules[spec.name] = module = module_from_spec(spec)
    try:
        # Python's cached bytecode would miss an edit that is made within the same second.
        with (reads := Reads([str(path)])).listen():
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise InputError(f"{path} cannot be loaded. {describe_failure(error)}") from error
    _loaded[str(path)] = content, module, reads
    return module


def _is_defined_in(value: object, module: ModuleType | None) -> bool:
    return callable(value) and getattr(value, "__module__", None) == getattr(module, "__name__", "")


def _is_users_module(module: object) -> bool:
    return bool(file := getattr(module, "__file__", None)) and is_users_file(str(file))


class _Outliner:
    """Lists what decides how a function behaves, in a form that is the same in any process."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self._seen: set[int] = set()

    def outline(self, value: Any) -> object:
        if isinstance(value, str | Path):
            return repr(strip_project(str(value), self._project))
        if isinstance(value, int | float | None):
            return repr(value)
        if isinstance(value, tuple):
            return list(map(self.outline, value))
        if not callable(value) or id(value) in self._seen:
            return None
        self._seen.add(id(value))
        if isinstance(value, partial):
            given = [each if callable(each) else _freeze(each) for each in value.args]
            named = [(k, v if callable(v) else _freeze(v)) for k, v in value.keywords.items()]
            return self.outline((value.func, *given, *named))
        if inspect.ismethod(value):
            return self.outline((value.__func__, _list_attributes(value.__self__)))
        if not inspect.isfunction(value := inspect.unwrap(value)):
            kind = value if inspect.isclass(value) else type(value)
            methods = tuple(filter(inspect.isfunction, vars(kind).values()))
            return self.outline((methods, () if kind is value else _list_attributes(value)))
        names, file = _list_names(value.__code__), value.__code__.co_filename
        own = _find_globals(value.__globals__, names, file, set())
        captured = _settle(inspect.getclosurevars(value).nonlocals, file)
        defaults = value.__defaults__, tuple((value.__kwdefaults__ or {}).values())
        imported = _digest_imports(value.__code__)
        return [self._read_source(value), self.outline((*own, *captured, *imported, defaults))]

    def _read_source(self, function: Any) -> object:
        try:
            return inspect.getsource(function)
        except OSError:  # it was typed at a prompt
            constants = tuple(each for each in function.__code__.co_consts if not callable(each))
            return function.__code__.co_code.hex(), self.outline(constants)


def _find_globals(
    scope: dict[str, Any], names: set[str], file: str, visited: set[int]
) -> Iterator[object]:
    """Yield what these names mean in a module, and in the modules and objects that they lead to."""
    visited.add(id(scope))
    for name in sorted(names & scope.keys()):
        if isinstance(value := scope[name], ModuleType):
            if _is_users_module(value) and id(vars(value)) not in visited:
                yield from _find_globals(vars(value), names, str(value.__file__), visited)
        elif callable(value):
            home = getattr(value, "__module__", None)
            if home == scope.get("__name__") or _is_users_module(sys.modules.get(str(home))):
                yield value
        elif isinstance(value, _CONSTANTS):
            yield value
        else:
            yield tuple(_find_assignments(name, scope))
            if isinstance(value, Namespace):  # a script's other arguments may be about the run
                value = {key: each for key, each in vars(value).items() if key in names}
            yield from _settle({name: value}, file)


def _settle(values: Mapping[str, object], file: str) -> Iterator[object]:
    """Yield each value. A list or the like that the file's functions change is running state."""
    for name, value in values.items():
        is_data = not isinstance(value, _CONSTANTS) and not callable(value)
        yield _freeze(value) if is_data and not _is_state(name, file) else value


def _freeze(value: Any, depth: int = 0) -> object:
    """Return plain data as tuples, which are outlined. Libraries' objects are left out."""
    if depth > _DEEPEST:
        return None
    if is_dataclass(value) and not callable(value):
        value = {item.name: getattr(value, item.name, None) for item in fields(value)}
    elif isinstance(value, Namespace | SimpleNamespace):
        value = vars(value)
    if type(value) in (set, frozenset):
        value = sorted(repr(item) for item in value if isinstance(item, _CONSTANTS))
    if type(value) is dict:
        value = sorted(value.items(), key=lambda item: repr(item[0]))
    if type(value) in (list, tuple):
        return tuple(_freeze(item, depth + 1) for item in value)
    is_own = _is_users_module(sys.modules.get(str(getattr(value, "__module__", None))))
    return value if is_own or isinstance(value, _CONSTANTS) else None


def _is_state(name: str, file: str) -> bool:
    """Whether a function in the file changes something of that name, or that cannot be told."""
    tree = _read_tree(file)
    return tree is None or name in _find_changed_names(tree)


@lru_cache
def _find_changed_names(tree: ast.Module) -> set[str]:
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda))
    names = set()
    for function in (each for each in functions if vars(each).get("name") != "__init__"):
        for node in ast.walk(function):
            is_stored = not isinstance(vars(node).get("ctx", ast.Load()), ast.Load)
            if is_stored or vars(node).get("attr") in _MUTATORS:
                while isinstance(node, ast.Attribute | ast.Subscript):
                    names |= {vars(node).get("attr", ""), vars(node := node.value).get("id", "")}
    return names


def _read_tree(file: str) -> ast.Module | None:
    linecache.checkcache(file)
    return _parse("".join(linecache.getlines(file))) if is_users_file(file) else None


@lru_cache
def _parse(source: str) -> ast.Module | None:
    try:
        return ast.parse(source) if source else None
    except SyntaxError:  # a notebook's cell
        return None


def _find_assignments(name: str, scope: dict[str, Any]) -> Iterator[str]:
    """Yield how an object is written. What it holds by now may be running state."""
    tree = _read_tree(scope.get("__file__") or "<frozen")
    for statement in tree.body if tree else ():
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            targets = getattr(statement, "targets", None) or [vars(statement)["target"]]
            if name in map(ast.unparse, targets):
                yield ast.unparse(statement)
        elif isinstance(statement, ast.ImportFrom):
            source = sys.modules.get(statement.module or "")
            for alias in statement.names:
                if source and name == (alias.asname or alias.name):
                    yield from _find_assignments(alias.name, vars(source))


def _list_attributes(instance: object) -> tuple[object, ...]:
    attributes = getattr(instance, "__dict__", {})
    return tuple(zip(attributes, _settle(attributes, find_source(instance)), strict=True))


def _list_names(code: CodeType) -> set[str]:
    inner = (_list_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _digest_imports(code: CodeType) -> Iterator[str]:
    """Yield a digest of each module beside it that a function imports only once it runs."""
    for step in dis.get_instructions(code):
        if step.opname == "IMPORT_NAME":
            path = Path(code.co_filename).parent / f"{step.argval.replace('.', '/')}.py"
            if path.is_file():
                yield digest_file(path)
