"""How every command shows progress and results."""

import json
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import pydantic_core
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.progress import Progress, SpinnerColumn


class Report(NamedTuple):
    """What a command gives: the data for `--json`, and a function that prints it for people."""

    data: Any
    show: Callable[[], None]
    error: OSError | None = None  # of a write, raised once the results are printed


def catch_write_error(write: Callable[[], object]) -> OSError | None:
    """Call `write`, and return its error for `Report.error`."""
    try:
        write()
    except OSError as error:
        return error
    return None


def progress_bar() -> Progress:
    """It goes to standard error, and only to a terminal."""
    console = Console(stderr=True)
    columns = SpinnerColumn(), *Progress.get_default_columns()
    return Progress(
        *columns,
        redirect_stdout=False,
        console=console,
        transient=True,
        disable=not sys.stderr.isatty(),
    )


def print_error(message: str) -> None:
    print(f"target-gym: error: {_printable(' '.join(message.splitlines()))}", file=sys.stderr)


def print_json(results: Any) -> None:
    """Strict JSON, in which NaN is null. It is ASCII, so that any terminal or pipe keeps it."""
    print(json.dumps(json.loads(pydantic_core.to_json(results, inf_nan_mode="null")), indent=1))


def print_rows(rows: dict[str, str]) -> None:
    for label, text in rows.items():
        print(f"  {label:{max(map(len, rows))}}  {text}")


def print_table(rows: list[list[str]]) -> None:
    shown = [list(map(_printable, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*shown, strict=True)]
    for row in shown:
        print("  ".join(map(set_cell_size, row, widths)).rstrip())


def _printable(text: str) -> str:
    """Names are the user's text, so control characters are shown and not sent."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
