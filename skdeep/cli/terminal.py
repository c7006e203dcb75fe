"""What the commands show: progress, notes, scores and errors."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table

from skdeep.expression._study.training import Track

from .wording import METRIC_NAMES, interval

_OPTION = re.compile(
    r"\b(label_column|orientation|annotations|worksheet|decimal|encoding)=(')?"
)
# Names from files must not be read as markup.
_PLAIN: dict[str, Any] = {"markup": False, "emoji": False, "highlight": False}
_out = Console(soft_wrap=True, **_PLAIN)
_err = Console(soft_wrap=True, stderr=True, **_PLAIN)


def with_flags(message: str) -> str:
    """Name the command's flags where the library names its parameters."""
    return _OPTION.sub(
        lambda found: (
            f"--{found[1].replace('_', '-')}{' ' * bool(found[2])}{found[2] or ''}"
        ),
        message,
    )


def _printable(message: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else " " for c in message)


def say(message: str) -> None:
    _out.print(_printable(message))


def note(messages: Iterable[str]) -> None:
    for message in messages:
        _err.print(_printable(with_flags(message)), style="dim")


def warn(messages: Iterable[str]) -> None:
    for message in dict.fromkeys(messages):
        _err.print(f"Warning: {_printable(message)}", style="yellow")


@contextmanager
def plain_errors() -> Iterator[None]:
    """Show warnings, and errors that the user can mend, without a traceback."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            yield
    except (ValueError, OSError, ImportError, MemoryError) as error:
        message = str(error) or "There is not enough memory."
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}."
        _err.print(f"Error: {_printable(with_flags(message))}", style="red")
        raise typer.Exit(1) from None
    warn(str(warning.message) for warning in caught)


@contextmanager
def progress_bars() -> Iterator[Track]:
    columns = (
        "{task.description}",
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    is_off = not _err.is_terminal
    with Progress(*columns, console=_err, transient=True, disable=is_off) as progress:

        def track(items: Sequence[Any], title: str) -> Iterator[Any]:
            task = progress.add_task(title, total=len(items))
            for item in items:
                yield item
                progress.advance(task)
            progress.remove_task(task)

        yield track


def show_scores(scores: dict[str, Any]) -> None:
    table = Table(
        "Held-out score (95% interval)", "skdeep", "Logistic regression", box=None
    )
    for metric, name in METRIC_NAMES.items():
        cells = (interval(scores[model][metric]) for model in ("network", "baseline"))
        table.add_row(name, *cells)
    _out.print(table)
