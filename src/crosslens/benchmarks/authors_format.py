"""The optional piece for a benchmark whose authors have scripts that users already run."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar

from crosslens.core import Protocol


class AuthorsFormat:
    """Inherit from this, beside `Benchmark`, to take the authors' flags and recorded settings."""

    flags: ClassVar[Mapping[str, Callable[[str], Mapping[str, Any]]]] = {}
    """Their command-line flags: each turns its value into arguments of `crosslens.run`.

    Three more names are understood: `replies` makes the command an import, `export` is where the
    authors' result files go afterwards, and `server` is the URL for a model with no provider."""

    def with_flag_defaults(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return what a command line with some of `flags` means, with what their scripts assume."""
        return dict(arguments)

    def imported(self, path: Path, protocol: Protocol) -> Protocol:
        """Return the protocol with whatever their result files record of how they were made."""
        return protocol


def local_server(port: int) -> str:
    """Return what the authors' flags mean by a port."""
    return f"http://127.0.0.1:{port}/v1"
