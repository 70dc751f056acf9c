"""The authors' wording, read from the syntax trees of their `eval/` scripts. Nothing is executed.

Changed words are followed. A script that builds its request in another way is refused, since
guessing at it would send other words under the authors' name.
"""

import ast
import warnings
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path
from string import Formatter

from crosslens.benchmarks.crossvid.layout import DRONE_TASKS, TASKS
from crosslens.core import InputError
from crosslens.core.files import read_text
from crosslens.core.wording import escape_braces

JUDGE = "judge"
SCRIPTS = {**{task: f"{task}.py" for task in TASKS}, JUDGE: "score_CCQA.py"}

_TWO_LABELS = ("PI", "FSA", "CCQA", *DRONE_TASKS)
_FRAMES = "\0"
_MOST_CHARACTERS = 200_000
_OBJECT_FIELDS = {
    "object_name[obj]": "name",
    "frame_no": "ordinal",
    "bbox['view']": "view",
    "bbox_info": "box",
}


def has_scripts(folder: Path) -> bool:
    return any((folder / name).exists() for name in SCRIPTS.values())


def read_script(folder: Path, table: str, placeholders: Collection[str]) -> Mapping[str, str]:
    """The templates of one task, or of the judge, whose prompt may use `placeholders`."""
    path = folder / SCRIPTS[table]
    try:
        return _templates(read_text(path), table, frozenset(placeholders))
    except (InputError, SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(
            f"The authors' wording cannot be read from {path}: {str(error).rstrip('.')}. Restore "
            f"that script, or rename {folder} to use crosslens's own wording."
        ) from error


@lru_cache(maxsize=len(SCRIPTS))
def _templates(source: str, table: str, placeholders: frozenset[str]) -> dict[str, str]:
    script = _Script(source)
    found = {"system": script.system(), "prompt": script.prompt(placeholders)}
    if table != JUDGE:
        found |= script.labels(two=table in _TWO_LABELS)
    if table in DRONE_TASKS:
        found["object"] = script.object_line()
    return {f"{table}.{name}": template for name, template in found.items()}


class _Script:
    """Each method returns a template, or raises ValueError with the line that it cannot follow."""

    def __init__(self, source: str) -> None:
        if len(source) > _MOST_CHARACTERS:
            raise ValueError(f"it is over {_MOST_CHARACTERS:,} characters long")
        with warnings.catch_warnings(action="ignore"):  # about escapes in somebody else's code
            self._module = ast.parse(source)
        self._calls: list[ast.Call] = []
        self._writes: dict[str, list[ast.Assign | ast.AugAssign]] = {}
        self._dicts: list[ast.Dict] = []
        for node in ast.walk(self._module):
            if isinstance(node, ast.Call):
                self._calls.append(node)
            elif isinstance(node, ast.Dict):
                self._dicts.append(node)
            elif isinstance(node, ast.Assign | ast.AugAssign):
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    while isinstance(target, ast.Subscript):
                        target = target.value
                    if isinstance(target, ast.Name):
                        self._writes.setdefault(target.id, []).append(node)

    def system(self) -> str:
        messages = self._only("messages")
        turns = list(map(_entries, messages.elts)) if isinstance(messages, ast.List) else []
        roles = [self._text(turn["role"]) for turn in turns if {"role", "content"} <= turn.keys()]
        if roles not in (["system", "user"], ["user"]) or len(roles) < len(turns):
            raise _unfollowed(messages)
        # Text could also be added to the user's turn here, or as a part of its own.
        texts = [entries["text"] for entries in map(_entries, self._dicts) if "text" in entries]
        for content in (turns[-1]["content"], *texts):
            _expect(content, "contents", "prompt", "split")
        for call in self._called("append", "messages") + self._called("insert", "messages"):
            raise _unfollowed(call)
        return escape_braces(self._text(turns[0]["content"])) if len(turns) == 2 else ""

    def prompt(self, placeholders: Collection[str]) -> str:
        call = self._only("prompt", besides="pair['prompt']")
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute)):
            raise _unfollowed(call)
        if call.func.attr != "format" or call.args:
            raise _unfollowed(call)
        for keyword in call.keywords:
            if _adds_words(keyword.value):
                raise _unfollowed(keyword.value)
        for sent in self._calls:
            if isinstance(sent.func, ast.Name) and sent.func.id == "inference" and sent.args:
                _expect(sent.args[0], "prompt")
        template, filled = self._text(call.func.value), {keyword.arg for keyword in call.keywords}
        for _, name, spec, conversion in Formatter().parse(template):
            known = name is None or (name in filled and name.lower() in placeholders)
            if not known or spec or conversion:
                raise ValueError(f"its prompt has a placeholder {{{name}}} that cannot be filled")
        return template

    def labels(self, two: bool) -> dict[str, str]:
        """What stands before each video's frames: two fixed labels, or one that is numbered."""
        writes = sorted(self._writes.get("frames_str", []), key=lambda write: write.lineno)
        if not writes or any(isinstance(write, ast.Assign) for write in writes[1:]):
            raise ValueError("it does not label its frames as the authors' scripts do")
        texts = [self._layout(write.value) for write in writes]
        *labels, after = "".join(texts).split(_FRAMES)
        names = ["first", "second"] if two else ["label"]
        if after or len(labels) != len(names) or (texts[0] and not two):
            raise _unfollowed(writes[-1])
        return dict(zip(names, labels, strict=True))

    def object_line(self) -> str:
        # Names and ordinals are made when the questions are loaded, so they cannot be followed.
        for write in self._writes.get("object_name", []):
            _expect(write.value, "{}", "f'obj_{obj_id + 1}'")
        for write in self._writes.get("frame_no", []):
            if isinstance(write.value, ast.JoinedStr):
                ordinal = self._interpolated(write.value, {"bbox['frame']": "number"})
            else:
                ordinal = self._text(write.value)
            if ordinal not in ("1st", "2nd", "3rd", "{number}th"):
                raise _unfollowed(write)
        lines = [line for call in self._called("append", "obj_info") for line in call.args]
        if len(lines) != 1 or not isinstance(lines[0], ast.JoinedStr):
            raise ValueError("it does not describe each object in one f-string")
        return self._interpolated(lines[0], _OBJECT_FIELDS)

    def _only(self, name: str, besides: str = "") -> ast.expr:
        writes = [w for w in self._writes.get(name, []) if not _reads(w.value, besides)]
        if not writes:
            raise ValueError(f"it never sets `{name}`")
        if len(writes) > 1 or isinstance(writes[0], ast.AugAssign):
            raise _unfollowed(max(writes, key=lambda write: write.lineno))
        return writes[0].value

    def _called(self, method: str, owner: str) -> list[ast.Call]:
        return [
            call
            for call in self._calls
            if isinstance(call.func, ast.Attribute)
            and call.func.attr == method
            and _reads(call.func.value, owner)
        ]

    def _text(self, node: ast.expr) -> str:
        """A literal, or a name that is set to one."""
        value = self._only(node.id) if isinstance(node, ast.Name) else node
        if isinstance(value, ast.Constant) and isinstance(value.value, str):
            return value.value
        raise _unfollowed(value)

    def _layout(self, node: ast.expr) -> str:
        match node:
            case ast.BinOp(left, ast.Add(), right):
                return self._layout(left) + self._layout(right)
            case ast.JoinedStr():
                return self._interpolated(node, {"idx + 1": "number"})
            case ast.Name(name):
                return self._layout(self._only(name))
            case ast.Call(ast.Attribute(ast.Constant(""), "join"), [ast.GeneratorExp(marker)]):
                _expect(marker, "f'<frame>'", "'<frame>'")
                return _FRAMES
        return escape_braces(self._text(node))

    def _interpolated(self, node: ast.JoinedStr, fields: Mapping[str, str]) -> str:
        template = ""
        for part in node.values:
            if not isinstance(part, ast.FormattedValue):
                template += escape_braces(self._text(part))
            elif part.format_spec or part.conversion != -1 or ast.unparse(part.value) not in fields:
                raise _unfollowed(node)
            else:
                template += f"{{{fields[ast.unparse(part.value)]}}}"
        return template


def _adds_words(node: ast.AST) -> bool:
    """Whether a value that fills the prompt is more than a row's field, or lines of them."""
    match node:
        case ast.Name() | ast.Subscript(ast.Name(), ast.Constant()):
            return False
        case ast.Call(ast.Attribute(ast.Constant("\n"), "join"), [lines]):
            return _adds_words(lines)
        case ast.Call(ast.Name("len" | "list" | "map"), arguments):
            return any(map(_adds_words, arguments))
    return True


def _entries(node: ast.expr) -> dict[object, ast.expr]:
    pairs = zip(node.keys, node.values, strict=True) if isinstance(node, ast.Dict) else ()
    return {key.value: value for key, value in pairs if isinstance(key, ast.Constant)}


def _reads(node: ast.expr, source: str) -> bool:
    return isinstance(node, ast.Name | ast.Subscript) and ast.unparse(node) == source


def _expect(node: ast.expr, *sources: str) -> None:
    if ast.unparse(node) not in sources:
        raise _unfollowed(node)


def _unfollowed(node: ast.expr | ast.stmt) -> ValueError:
    return ValueError(f"line {node.lineno} builds the request in a way that cannot be followed")
