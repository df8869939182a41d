"""Commands that look after a database: back it up, move it, and prune it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from filter_service.cli.options import Db, database_location
from filter_service.cli.output import counted, progress, say
from filter_service.errors import InputError

if TYPE_CHECKING:
    from filter_service.store.database import Database

app = typer.Typer()


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The SQLite file to write.", dir_okay=False)],
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite an older backup.")] = False,
    db: Db = None,
) -> None:
    """Save the whole database to one file, while the service runs."""
    from filter_service.store.copy import back_up

    with _existing(database_location(db)) as source:
        if file.exists() and source.is_sqlite and file.samefile(str(source)):
            raise InputError(f"{file} is the database itself")
        if Path(f"{file}-wal").exists():
            raise InputError(f"{file} is a database in use, or was not closed; choose another name")
        if file.exists() and not replace:
            raise InputError(f"{file} exists; choose another name, or add --replace")
        if not file.parent.is_dir():
            raise InputError(f"there is no folder {file.parent}")
        with progress("Backing up"):
            back_up(source, file)
    say(f"Saved {source} to {file} ({file.stat().st_size / 1e6:,.1f} MB).")


@app.command()
def copy(
    source: Annotated[str, typer.Argument(help="A database or a backup: a path or a URL.")],
    target: Annotated[str, typer.Argument(help="An empty database, or a new file.")],
) -> None:
    """Copy a whole database, to move from SQLite to PostgreSQL or to restore a backup."""
    from filter_service.store.copy import copy_database
    from filter_service.store.database import Database

    with (
        _existing(source) as old,
        closing(Database(target)) as new,
        progress("Copying") as advance,
    ):
        rows = copy_database(old, new, advance)
    totals = [counted(rows[f"{noun}s"], noun) for noun in ("profile", "document", "alert", "vote")]
    say(f"Copied {', '.join(totals)} and all else to {new}.")


@app.command()
def prune(
    older_than: Annotated[
        float, typer.Option(min=0, max=36_500, metavar="DAYS", help="Counted from arrival.")
    ],
    unsent: Annotated[
        bool, typer.Option("--unsent", help="Even where an alert still waits to be sent.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
    db: Db = None,
) -> None:
    """Erase old documents and their alerts for good. Documents with a vote stay."""
    from filter_service.service import retention

    before = datetime.now(UTC) - timedelta(days=older_than)
    with _existing(database_location(db)) as database, progress("Pruning"):
        steps = list(retention.prune(database, before, unsent=unsent, dry_run=dry_run))
    documents = counted(sum(step.versions for step in steps), "document")
    alerts = counted(sum(step.alerts for step in steps), "alert")
    say(f"{'Would erase' if dry_run else 'Erased'} {documents} and {alerts}.")
    say("Kept: newer and voted documents, those with unsent alerts, and a sample of up to 2,000.")


@contextmanager
def _existing(location: str) -> Iterator["Database"]:
    """A mistyped name must not pass for an empty database."""
    from sqlalchemy import inspect

    from filter_service.store.database import Database
    from filter_service.store.migrations import migrate

    with closing(Database(location, create=False)) as database:
        with database.read() as connection:
            if not inspect(connection).get_table_names():
                raise InputError(f"the database {database} is empty")
        migrate(database)
        yield database
