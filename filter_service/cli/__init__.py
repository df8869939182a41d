"""The `filter-service` command. Its modules import heavy things only when a command runs."""

import atexit
import csv
import ctypes
import gc
import io
import logging
import os
import sys
from collections import Counter
from contextlib import suppress
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand

from filter_service.cli.options import shared_options
from filter_service.cli.output import say
from filter_service.errors import FilterServiceError

# Each has an `app`. One made with a name is a group of commands, such as `feeds add`.
MODULES = (
    "demo",
    "documents",
    "profiles",
    "offers",
    "mutes",
    "alerts",
    "judge",
    "search",
    "insight",
    "evaluate",
    "serve",
    "users",
    "feeds",
    "destinations",
    "worker",
    "maintenance",
)


def main() -> None:
    """Exit with 0, with 1 when anything was refused or failed, or with 2 for wrong usage."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for a terminal that lacks a title's script
    _tune_process()
    try:
        _command()(prog_name="filter-service")
    except KeyboardInterrupt:
        sys.exit(130)
    except (FilterServiceError, OSError) as error:
        say(f"error: {_cause(error)}")
        sys.exit(1)


def _tune_process() -> None:
    """Settings of the whole process, which are the program's to make and not the library's."""
    csv.field_size_limit(2**31 - 1)  # the reader of tables has a limit of its own
    for parser in ("bibtexparser", "pylatexenc"):  # a bad entry is reported once, with its line
        logging.getLogger(parser).setLevel(logging.ERROR)
    gc.set_threshold(50_000)  # a publish builds alerts by the million, and they form no cycles
    atexit.register(gc.freeze)  # or ending the process walks every loaded module
    # glibc gives each thread a heap that keeps what it frees, so a server would grow for hours.
    if sys.platform == "linux" and "MALLOC_ARENA_MAX" not in os.environ:
        m_arena_max = -8
        with suppress(AttributeError):  # another C library
            ctypes.CDLL(None).mallopt(m_arena_max, 2)


def _command() -> Any:
    app = typer.Typer(
        help="Topic alerts that learn from your votes. Start with: filter-service demo",
        callback=shared_options,
        no_args_is_help=True,
        rich_markup_mode=None,  # Rich would double the time that --help takes
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in MODULES:
        app.add_typer(import_module(f"{__name__}.{name}").app)
    _make_strict(app)
    root = typer.main.get_command(app)
    _add_shared_options({option.name: option for option in root.params}, root)
    return root


class _StrictCommand(TyperCommand):
    """Refuses an option that is given twice, where Typer would drop the first value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                ctx.fail(f"{option.opts[0]} is given twice, and takes one value")
        return super().parse_args(ctx, args)


def _make_strict(app: typer.Typer) -> None:
    for command in app.registered_commands:
        command.cls = _StrictCommand
    for group in app.registered_groups:
        _make_strict(group.typer_instance or typer.Typer())


def _add_shared_options(options: dict[Any, Any], group: Any) -> None:
    """Let options stand after a command's name as well as before it."""
    for command in group.commands.values():
        if hasattr(command, "commands"):
            _add_shared_options(options, command)
        else:
            own = {flag for option in command.params for flag in option.opts}
            names = ["url", "token", "config"] if "--db" in own else ["config"]
            command.params += [options[name] for name in names if f"--{name}" not in own]


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
