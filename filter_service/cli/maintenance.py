"""Commands that look after the data: export, import, back up, copy, prune and rebuild."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from filter_service.cli.options import Db, database_location, load_settings, open_service
from filter_service.cli.output import Refusals, counted, progress, say, write_json

if TYPE_CHECKING:
    from filter_service.core import FilterService

app = typer.Typer()

User = Annotated[str, typer.Option(metavar="NAME", help="Whose they are.")]


@app.command()
def export(user: User = "admin", db: Db = None) -> None:
    """Print your profiles, votes and alerts, for `import`."""
    with open_service(db) as service, progress("Exporting") as advance:
        owner = _owner(service, user)
        records, written = service.export(owner=owner), 0
        while chunk := list(islice(records, 200)):
            write_json(chunk)
            written += len(chunk)
            advance(0, counted(written, "record"))


@app.command("import")
def import_(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="From `export`, gzipped or not; - is stdin.")
    ],
    user: User = "admin",
    db: Db = None,
) -> None:
    """Add what an export holds and this database lacks."""
    with Refusals() as refuse, open_service(db) as service:
        owner = _owner(service, user)
        added = service.import_(_records(file, refuse), refuse, owner=owner)
        counts = (counted(added[kind], kind) for kind in ("profile", "vote", "alert"))
        say(f"Added {', '.join(counts)}.")


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The SQLite file to write.", dir_okay=False)],
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite an older backup.")] = False,
    db: Db = None,
) -> None:
    """Save the whole database to one file, while the service runs."""
    with _open(database_location(db)) as service, progress("Backing up"):
        service.back_up(file, replace=replace)
    say(f"Saved {service.location} to {file} ({file.stat().st_size / 1e6:,.1f} MB).")


@app.command()
def copy(
    source: Annotated[str, typer.Argument(help="A database or a backup: a path or a URL.")],
    target: Annotated[str, typer.Argument(help="An empty database, or a new file.")],
) -> None:
    """Copy a whole database, to move from SQLite to PostgreSQL or to restore a backup."""
    with _open(source) as service, progress("Copying") as advance:
        name, rows = service.copy_to(target, advance)
    totals = [counted(rows[f"{noun}s"], noun) for noun in ("profile", "document", "alert", "vote")]
    say(f"Copied {', '.join(totals)} and all else to {name}.")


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
    before = datetime.now(UTC) - timedelta(days=older_than)
    with _open(database_location(db)) as service, progress("Pruning"):
        pruned = service.prune(before, unsent=unsent, dry_run=dry_run)
    documents, alerts = counted(pruned.documents, "document"), counted(pruned.alerts, "alert")
    say(f"{'Would erase' if dry_run else 'Erased'} {documents} and {alerts}.")
    say("Kept: newer and voted documents, those with unsent alerts, and a sample of up to 2,000.")


@app.command()
def rebuild(
    model: Annotated[
        str | None, typer.Option(help="tfidf, bm25, lm, lsi, dense or hybrid.")
    ] = None,
    language: Annotated[str | None, typer.Option(help="A Snowball language, or none.")] = None,
    weighting: Annotated[str | None, typer.Option(help="SMART notation, or default.")] = None,
    embedding_model: Annotated[
        str | None, typer.Option(help="A name on Hugging Face, or a folder.")
    ] = None,
    db: Db = None,
) -> None:
    """Change the database's model or language. Safe to interrupt; alerts nobody.

    Scoring settings from variables or the settings file apply too. The rest stay as they are.
    """
    from filter_service.settings import SCORING_SETTINGS

    settings = load_settings()
    changes = settings.model_dump(include=SCORING_SETTINGS & settings.model_fields_set)
    options = {"model": model, "language": language, "embedding_model": embedding_model}
    changes |= {name: value for name, value in options.items() if value is not None}
    if weighting is not None:
        changes["weighting"] = None if weighting == "default" else weighting

    def report(done: int, total: int) -> None:
        advance(0, "Switching over" if done >= total else None, completed=done / max(total, 1))

    try:
        with (
            _open(database_location(db), create=True) as service,
            progress("Rebuilding", 1) as advance,
        ):
            service.rebuild(progress=report, **changes)
    except KeyboardInterrupt:
        say("Stopped. The database works as before; the same command resumes the rebuild.")
        raise typer.Exit(130) from None
    say(f"Rebuilt: model {service.settings.model}, language {service.settings.language}.")


def _open(location: str, *, create: bool = False) -> "FilterService":
    """Open with the database's own settings. Without `create`, a mistyped name is an error."""
    from filter_service.core import FilterService
    from filter_service.settings import Settings

    return FilterService.open(location, Settings.model_construct(), create=create)


def _records(file: str, refuse: Refusals) -> Iterator[tuple[str, Any]]:
    from filter_service.sources.files import Reader, place, size_on_disk

    reader, shown = Reader(refuse), 0
    with progress("Importing", size_on_disk([file])) as advance:
        for line, _, record in reader.records(file):
            yield place(file, line), record
            if reader.bytes_read > shown:
                advance(reader.bytes_read - shown)
                shown = reader.bytes_read


def _owner(service: "FilterService", user: str) -> str:
    from filter_service.accounts import Accounts

    return Accounts(service).user(user.strip()).name
