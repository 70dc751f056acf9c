"""Calling a plug-in's code, so that a slip in it is named where it happens."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any

from crosslens.core.code import describe_failure
from crosslens.core.errors import CrosslensError, InputError
from crosslens.core.values import quote_value

Check = Callable[[Any], Any]
"""Returns what a hook returned, in the form that we use, or raises `WrongReturn`."""


class WrongReturn(Exception):
    """Its message says what a hook should have returned."""


def expect(kind: Any, wanted: str) -> Check:
    def check(returned: Any) -> Any:
        if not isinstance(returned, kind):
            raise WrongReturn(wanted)
        return returned

    return check


def expect_list(kind: Any, wanted: str) -> Check:
    """Any iterable will do. It is copied, since a generator would be empty at the second look."""

    def check(returned: Any) -> list[Any]:
        return list(map(expect(kind, wanted), expect(Iterable, wanted)(returned)))

    return check


def call_hook(
    name: str,
    call: Callable[[], Any],
    check: Check | None = None,
    hide: Callable[[str], str] = str,
) -> Any:
    """Return what `call` does, or raise an `InputError` with no secret that `hide` knows of."""
    returned = None
    try:
        returned = call()
        return check(returned) if check else returned
    except CrosslensError:
        raise
    except WrongReturn as wanted:
        problem = f"must return {wanted}, but returned {quote_value(returned)}."
    except Exception as error:
        if isinstance(error, OSError) and error.errno and error.filename:
            raise  # the user's file is at fault, and not the code
        problem = f"failed. {describe_failure(error)}"
    raise InputError(hide(f"`{name}` {problem}"))  # with no cause, which may quote a key


def guard_hooks(
    subclass: type,
    checks: Mapping[str, Check | None],
    hide: Callable[[Any, str], str] = lambda instance, text: text,
) -> None:
    """Send the methods that a class from outside this package overrides through `call_hook`."""

    def guard(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def guarded(self: Any, *arguments: Any, **options: Any) -> Any:
            return call_hook(
                f"{subclass.__name__}.{name}",
                lambda: method(self, *arguments, **options),
                checks[name],
                lambda text: hide(self, text),
            )

        return guarded

    for name in checks:
        method = inspect.getattr_static(subclass, name, None)
        # A guard's globals are this module's, so no method is guarded twice.
        module = method.__globals__["__name__"] if inspect.isfunction(method) else None
        if module and not module.startswith("crosslens."):
            setattr(subclass, name, guard(name, method))
