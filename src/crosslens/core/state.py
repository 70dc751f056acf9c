"""Tells a user's running state, such as a log or a counter, from settings, by the source."""

import ast
import linecache
import re
from functools import lru_cache
from pathlib import Path
from types import ModuleType

from crosslens.core.reads import is_users_file

CONSTANTS = str, int, float, Path, tuple, type(None)
_SETTING_UP = "__init__", "__post_init__", "main"
_MUTATORS = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "clear"}
_STAMP = re.compile(
    r"\b((time|time_ns|monotonic|perf_counter|uuid[14]|getpid|gethostname)\(\)"
    r"|(now|utcnow|today|strftime|token_hex|mkdtemp|TemporaryDirectory)\()"
)


def is_state(name: str, value: object, file: str) -> bool:
    """Whether it changes as the file runs. An attribute's name begins with a dot."""
    tree = read_tree(file)
    if tree and name in _find_counters_and_memos(tree):
        return True
    # A table that holds a stamp may hold settings too.
    if tree and isinstance(value, str | int | float | Path) and name in _find_stamps(tree):
        return True
    if isinstance(value, (*CONSTANTS, ModuleType)) or callable(value):
        return False
    return tree is None or name.lstrip(".") in _find_changed_names(tree)


def list_reassigned(file: str) -> set[str]:
    """Return the attributes that the file's objects set on themselves after they are made."""
    return _find_reassigned(tree) if (tree := read_tree(file)) else set()


@lru_cache
def _find_reassigned(tree: ast.Module) -> set[str]:
    nodes = (node for function in _list_functions(tree) for node in ast.walk(function))
    stored = (n for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store))
    return {node.attr for node in stored if ast.unparse(node.value) == "self"}


@lru_cache
def _find_counters_and_memos(tree: ast.Module) -> set[str]:
    """Return what is counted up, or set on first use as in `if model is None: model = load()`."""
    found = set()
    for function in _list_functions(tree):
        nodes = [*ast.walk(function)]
        declarations = (node for node in nodes if isinstance(node, ast.Global | ast.Nonlocal))
        outer = {name for each in declarations for name in each.names}
        names = set()
        for node in nodes:
            if isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add):
                names |= _list_variables(node.target, ast.Store)
            elif isinstance(node, ast.If) and _asks_if_unset(node.test):
                stored = {name for line in node.body for name in _list_variables(line, ast.Store)}
                names |= stored if stored & _list_variables(node.test, ast.Load) else set()
        found |= {name for name in names if name in outer or name.startswith(".")}
    return found


@lru_cache
def _find_stamps(tree: ast.Module) -> set[str]:
    """Return the globals and attributes that differ in each process, such as a starting time."""
    found = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AnnAssign) and _STAMP.search(ast.unparse(node)):
            names = _list_variables(node, ast.Store)
            found |= {name for name in names if name.startswith(".") or node in tree.body}
    return found


def _asks_if_unset(test: ast.expr) -> bool:
    return (text := ast.unparse(test)).startswith("not ") or text.endswith(" is None")


def _list_variables(tree: ast.AST, use: type[ast.expr_context]) -> set[str]:
    nodes = (node for node in ast.walk(tree) if isinstance(vars(node).get("ctx"), use))
    return {vars(node).get("id") or f".{vars(node).get('attr')}" for node in nodes}


def _list_functions(tree: ast.Module) -> list[ast.AST]:
    """Return those that may run while questions are asked."""
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda))
    return [f for f in functions if vars(f).get("name") not in _SETTING_UP]


@lru_cache
def _find_changed_names(tree: ast.Module) -> set[str]:
    names = set()
    for function in _list_functions(tree):
        for node in ast.walk(function):
            is_stored = not isinstance(vars(node).get("ctx", ast.Load()), ast.Load)
            if is_stored or vars(node).get("attr") in _MUTATORS:
                while isinstance(node, ast.Attribute | ast.Subscript):
                    names |= {vars(node).get("attr", ""), vars(node := node.value).get("id", "")}
    return names


def read_tree(file: str) -> ast.Module | None:
    return parse_source(read_text(file)) if is_users_file(file) else None


def read_text(file: str) -> str:
    linecache.checkcache(file)
    return "".join(linecache.getlines(file))


@lru_cache
def parse_source(source: str) -> ast.Module | None:
    try:
        return ast.parse(source) if source else None
    except SyntaxError:  # a notebook's cell
        return None
