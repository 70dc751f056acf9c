"""A user's own Python: loading `FILE.py:NAME`, and telling when a function has changed."""

import ast
import inspect
import linecache
import re
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from crosslens.core.errors import InputError, unknown
from crosslens.core.identity import digest_file
from crosslens.core.options import user_path
from crosslens.core.protocol import digest

MODULE_PREFIX = "_crosslens_user_"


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
    module = _run_file(path, digest_file(path))
    if not hasattr(module, name):
        public = [key for key, value in vars(module).items() if _is_defined_in(value, module)]
        raise unknown(f"name in {path.name}:", name, public or ["none"])
    return getattr(module, name)


def name_of(code: object) -> str:
    if isinstance(code, partial):
        return name_of(code.func)
    return str(getattr(code, "__name__", type(code).__name__)).strip("<>")


def describe_code(code: Callable[..., Any]) -> str:
    """Return its name with a digest of its code and of all that it uses from the user's files."""
    return f"{name_of(code)}:{digest(_outline(code, set()))[:8]}"


def describe_failure(error: Exception) -> str:
    """Say what a user's code raised, and at which of the user's lines."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if _is_users_file(frame.filename)]
    place = f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{place}"


@cache
def _run_file(path: Path, content: str) -> ModuleType:
    spec = spec_from_file_location(MODULE_PREFIX + digest(str(path), content), path)
    if spec is None:
        raise InputError(f"{path} is not a Python file.")
    if str(path.parent) not in sys.path:  # so that it can import the files beside it
        sys.path.append(str(path.parent))
    sys.modules[spec.name] = module = module_from_spec(spec)
    try:
        # Python's cached bytecode would miss an edit that is made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise InputError(f"{path} cannot be loaded. {describe_failure(error)}") from error
    return module


def _is_defined_in(value: object, module: ModuleType | None) -> bool:
    return callable(value) and getattr(value, "__module__", None) == getattr(module, "__name__", "")


def _is_users_file(file: str) -> bool:
    libraries = str(Path(__file__).parents[1]), sysconfig.get_path("stdlib"), "<frozen"
    return not file.startswith(libraries) and not re.search(r"\b(site|dist)-packages\b", file)


def _is_users_module(module: object) -> bool:
    return bool(file := getattr(module, "__file__", None)) and _is_users_file(str(file))


def _outline(value: Any, seen: set[int]) -> object:
    """Return what decides how a value behaves."""
    if isinstance(value, str | int | float | Path | None):
        return repr(value)
    if isinstance(value, tuple):
        return [_outline(item, seen) for item in value]
    if not callable(value) or id(value) in seen:
        return None
    seen.add(id(value))
    if isinstance(value, partial):
        return _outline((value.func, value.args, tuple(value.keywords.items())), seen)
    if inspect.ismethod(value):
        return _outline((value.__func__, _attributes(value.__self__)), seen)
    if not inspect.isfunction(value := inspect.unwrap(value)):
        kind = value if inspect.isclass(value) else type(value)
        methods = tuple(filter(inspect.isfunction, vars(kind).values()))
        return _outline((methods, () if kind is value else _attributes(value)), seen)
    own = list(_find_globals(value.__globals__, _names_in(value.__code__), set()))
    captured = inspect.getclosurevars(value).nonlocals.values()
    defaults = value.__defaults__, tuple((value.__kwdefaults__ or {}).values())
    return [_source(value), _outline((*own, *captured, defaults), seen)]


def _find_globals(scope: dict[str, Any], names: set[str], visited: set[int]) -> Iterator[object]:
    """Yield what these names mean in a module, and in the user's modules that they lead to."""
    visited.add(id(scope))
    for name in sorted(names & scope.keys()):
        if isinstance(value := scope[name], ModuleType):
            if _is_users_module(value) and id(vars(value)) not in visited:
                yield from _find_globals(vars(value), names, visited)
        elif isinstance(value, list | dict | set):
            yield tuple(_find_assignments(name, scope))
        elif callable(value):
            home = getattr(value, "__module__", None)
            if home == scope.get("__name__") or _is_users_module(sys.modules.get(str(home))):
                yield value
        else:
            yield value


def _find_assignments(name: str, scope: dict[str, Any]) -> Iterator[str]:
    """Yield how a list or the like is written. What it holds by now may be running state."""
    if not _is_users_file(file := scope.get("__file__") or "<frozen"):
        return
    linecache.checkcache(file)
    for statement in ast.parse("".join(linecache.getlines(file, scope))).body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            targets = getattr(statement, "targets", None) or [vars(statement)["target"]]
            if name in map(ast.unparse, targets):
                yield ast.unparse(statement)
        elif isinstance(statement, ast.ImportFrom):
            source = sys.modules.get(statement.module or "")
            for alias in statement.names:
                if source and name == (alias.asname or alias.name):
                    yield from _find_assignments(alias.name, vars(source))


def _attributes(instance: object) -> tuple[object, ...]:
    return tuple(getattr(instance, "__dict__", {}).items())


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _source(function: Any) -> object:
    try:
        return inspect.getsource(function)
    except OSError:  # it was typed at a prompt
        constants = tuple(each for each in function.__code__.co_consts if not callable(each))
        return function.__code__.co_code.hex(), _outline(constants, set())
