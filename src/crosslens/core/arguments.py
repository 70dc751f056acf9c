"""Messages are written with flags. Whoever called from Python or a file reads their own names."""

import inspect
import re
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import fields
from functools import wraps
from typing import Any

from crosslens.core import options
from crosslens.core.errors import CrosslensError

speaks_flags = ContextVar("speaks_flags", default=False)
"""Set by the command line, and within a call whose errors will be renamed as it returns."""

# What is quoted, or follows a whole command such as `crosslens score`, is to be typed as it is.
_FLAG = re.compile(
    r"`[^`]*`|(?:crosslens \w+|this command with) .*"
    r"|(?<![\w'-])(--[a-z-]+)(?: (\d+(?:\.\d+)?)(?![\w/%]))?"
)


def rename_flags(message: str, names: Mapping[str, str]) -> str:
    """Put each of `names` in the place of its flag: `--max-side 448` becomes `max_side=448`."""

    def rename(found: re.Match[str]) -> str:
        if (name := names.get(found[1])) is None:
            return found[0]
        return f"`{name}={found[2]}`" if found[2] else f"`{name}`"

    return _FLAG.sub(rename, message)


def name_arguments(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function with errors that name its arguments, and not the command's flags."""

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        is_outermost, token = not speaks_flags.get(), speaks_flags.set(True)
        try:
            return function(*arguments, **keywords)
        except CrosslensError as error:
            if is_outermost:
                names = {options.flag_of(name): name for name in _list_arguments(function)}
                error.args = (rename_flags(str(error), names),)
            raise
        finally:
            speaks_flags.reset(token)

    return call


def _list_arguments(function: Callable[..., Any]) -> list[str]:
    own = list(inspect.signature(function).parameters)
    shared = (*fields(options.TrainingOptions), *fields(options.AuthorOptions))
    return [*own, *(item.name for item in shared)] if "options" in own else own
