"""Progress, and notices through the logger `crosslens`. Standard output holds only results."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

_LOG_EVERY_SECONDS = 30
_DRAW_EVERY_SECONDS = 0.05


class _Notices(logging.Handler):
    """Prints to whatever standard error is now, unless the program's own logging does."""

    def emit(self, record: logging.LogRecord) -> None:
        if all(getattr(each, "stream", None) is not sys.stderr for each in logging.root.handlers):
            print(record.getMessage(), file=sys.stderr, flush=True)


_log = logging.getLogger("crosslens")
_log.addHandler(_Notices())
_log.setLevel(_log.level or logging.INFO)


def notify(message: str) -> None:
    _log.info("%s", message)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[..., None]]:
    """Yield `advance(failed, note)`: a bar on a terminal or in a notebook, else a log line.

    `note` gives more words for the line, and is called only when that is drawn.
    """
    started = logged = time.monotonic()
    done = failures = 0

    def state() -> str:
        rate = done / max(time.monotonic() - started, 1e-9)
        left = timedelta(seconds=round((total - done) / rate)) if done else "?"
        speed = f"{rate:.3g}" if rate < 100 else f"{rate:,.0f}"
        return f"{done:,}/{total:,}  {speed}/s  {left} left  {failures:,} failed"

    def advance(failed: bool = False, note: Callable[[], str] = str) -> None:
        nonlocal done, failures, logged
        done, failures = done + 1, failures + failed
        pause = _LOG_EVERY_SECONDS if bar is None else _DRAW_EVERY_SECONDS
        if done < total and time.monotonic() - logged < pause:
            return
        logged, line = time.monotonic(), f"{state()}  {note()}".rstrip()
        if bar is None:
            notify(f"{label}: {line}")
        else:
            bar.update(task, completed=done, state=line)

    if not total or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        bar = None
        yield advance
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    title = TextColumn("{task.description}", markup=False)
    columns = title, BarColumn(), TextColumn("{task.fields[state]}")
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total, state=state())
        yield advance
