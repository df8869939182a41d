"""Results go to standard output: a table on a terminal, else JSON Lines. The rest is for stderr."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from typing import Any

import typer

Columns = Mapping[str, str | Callable[[Any], object]] | Sequence[str]
"""Each heading with the key, attribute or function that gives its cell; or the keys alone."""

# Escape sequences, line breaks and direction overrides would let a title redraw the screen.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]+")


def on_terminal() -> bool:
    return sys.stdout.isatty()


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text)


def say(message: str) -> None:
    """Write a message to standard error, apart from the results."""
    sys.stderr.write("".join(f"{printable(line)}\n" for line in message.split("\n")))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def write_json(rows: Iterable[object]) -> None:
    """Dictionaries or dataclasses, one a line."""
    from orjson import OPT_APPEND_NEWLINE, OPT_SERIALIZE_NUMPY, dumps

    option = OPT_APPEND_NEWLINE | OPT_SERIALIZE_NUMPY
    sys.stdout.buffer.write(b"".join([dumps(row, _as_json, option) for row in rows]))
    sys.stdout.buffer.flush()


def _as_json(model: Any) -> object:
    return model.model_dump(mode="json")


def show(rows: Iterable[Any], columns: Columns, empty: str | None = None) -> None:
    """List the rows. `empty` is said on a terminal when there are none."""
    if not Listing(columns).write(rows) and empty and on_terminal():
        say(empty)


class Listing:
    """Prints rows that come in bursts under one heading. As JSON Lines, rows are printed whole."""

    def __init__(self, columns: Columns, *, always_table: bool = False) -> None:
        self._columns = columns if isinstance(columns, Mapping) else {key: key for key in columns}
        self._widths: list[int] = []
        self._terminal = always_table or on_terminal()

    def write(self, rows: Iterable[Any]) -> int:
        written = 0
        remaining = iter(rows)
        while chunk := list(islice(remaining, 1000)):
            (self._write_table if self._terminal else write_json)(chunk)
            written += len(chunk)
        return written

    def _write_table(self, rows: list[Any]) -> None:
        from rich.cells import cell_len

        lines = [[_cell(row, source) for source in self._columns.values()] for row in rows]
        first = not self._widths
        if first:
            lines.insert(0, [heading.replace("_", " ").upper() for heading in self._columns])
            self._widths = [0] * len(self._columns)
        for column, cells in enumerate(zip(*lines, strict=True)):
            self._widths[column] = max(self._widths[column], min(40, max(map(cell_len, cells))))
        text = self._lay_out(lines)
        if first and on_terminal():
            text[0] = typer.style(text[0], bold=True)
        sys.stdout.write("\n".join(text) + "\n")
        sys.stdout.flush()

    def _lay_out(self, lines: list[list[str]]) -> list[str]:
        """Only the last column is ever cut: the others hold ids, which people copy."""
        from shutil import get_terminal_size

        from rich.cells import cell_len, set_cell_size

        screen = get_terminal_size().columns
        text = []
        for *cells, last in lines:
            start = "".join(
                cell + " " * (2 + max(0, width - cell_len(cell)))
                for cell, width in zip(cells, self._widths, strict=False)
            )
            last_width = max(24, screen - cell_len(start))
            if cell_len(last) > last_width and " " in last:
                last = set_cell_size(last, last_width - 1) + "…"
            text.append((start + last).rstrip())
        return text


def _cell(row: Any, source: str | Callable[[Any], object]) -> str:
    if callable(source):
        value = source(row)
    else:
        value = row.get(source) if isinstance(row, Mapping) else getattr(row, source)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    if isinstance(value, list | tuple):
        value = ", ".join(map(str, value))
    return "" if value is None else printable(str(value))


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """A bar on a terminal. Yields `advance(amount=1, description=None, completed=None)`."""
    if not sys.stderr.isatty():
        yield lambda *_, **__: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns: list[bars.ProgressColumn] = [
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn() if total else bars.TimeElapsedColumn(),
    ]
    with bars.Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=on_terminal(),
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount=1, description=None, completed=None: bar.update(
            task, advance=amount, description=description, completed=completed
        )


class Refusals:
    """Reports each bad record at once, and ends its `with` block with status 1 if there was one."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, place: str, cause: object) -> None:
        self.count += 1
        say(printable(f"{place}: {cause}"))

    def document(self, _: object, cause: Exception) -> None:
        self("not stored", cause)

    def __enter__(self) -> "Refusals":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self.count and failure is None:
            raise typer.Exit(1)
