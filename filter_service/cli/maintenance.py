"""Commands that look after a database: back it up, move it, prune it, and change its model."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from filter_service.cli.options import Db, database_location, load_settings
from filter_service.cli.output import counted, progress, say

if TYPE_CHECKING:
    from filter_service.core import FilterService

app = typer.Typer()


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

    with _open(database_location(db), create=True) as service, ExitStack() as bars:
        advance, shown = bars.enter_context(progress("Rebuilding", 1)), 0.0

        def report(done: int, total: int) -> None:
            nonlocal shown
            share = done / max(total, 1)
            advance(share - shown, "Switching over" if done >= total else None)
            shown = share

        try:
            service.rebuild(progress=report, **changes)
        except KeyboardInterrupt:
            bars.close()
            say("Stopped. The database works as before; the same command resumes the rebuild.")
            raise typer.Exit(130) from None
    say(f"Rebuilt: model {service.settings.model}, language {service.settings.language}.")


def _open(location: str, *, create: bool = False) -> "FilterService":
    """With the database's own settings. A mistyped name must not pass for an empty database."""
    from filter_service.core import FilterService
    from filter_service.settings import Settings

    return FilterService.open(location, Settings.model_construct(), create=create)
