"""Commands that take documents in or out: match, publish and withdraw."""

import gc
import signal
import sys
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from filter_service.cli.options import Db, Encoding, open_service, pairs, reach_service, server_url
from filter_service.cli.output import Listing, Refusals, counted, printable, progress, say
from filter_service.cli.printer import Printer
from filter_service.cli.profiles import subscribe_files
from filter_service.errors import InputError, NotFoundError

if TYPE_CHECKING:
    from filter_service.core import FilterService
    from filter_service.interface import Service
    from filter_service.model import Document
    from filter_service.settings import Settings

app = typer.Typer()

Files = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="FILE",
        help="JSON Lines, JSON or CSV, also gzipped; BibTeX, RIS or MEDLINE; text, Markdown or "
        "HTML; a folder; or - for standard input.",
    ),
]
Fields = Annotated[
    list[str] | None,
    typer.Option(
        "--field",
        metavar="NAME=PATH",
        help="Where a field is, as in text=article.body. Repeatable.",
    ),
]
DateOrder = Annotated[
    Literal["dmy", "mdy"] | None, typer.Option(help="How to read a date such as 01/02/2026.")
]


@app.command()
def match(
    profiles: Annotated[str, typer.Argument(metavar="PROFILES", help="A file or a folder.")],
    files: Files = None,
    language: Annotated[str | None, typer.Option(help="The language of the stream.")] = None,
    field: Fields = None,
    date_order: DateOrder = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Print the alerts that documents give, and keep nothing."""
    paths = _or_standard_input(files)
    fields = pairs(field, "--field")
    with (
        Refusals() as refuse,
        unwinding_on_sigterm(),
        open_service(
            ":memory:", language=language, fields=fields, date_order=date_order
        ) as service,
    ):
        if not subscribe_files(service, [profiles], refuse, encoding):
            raise InputError(f"no profile could be read from {profiles}")
        _publish_locally(service, paths, refuse, encoding, history=False)


@app.command()
def publish(
    files: Files = None,
    history: Annotated[
        bool, typer.Option("--history", help="Store and count them, but alert nobody.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print which of your profiles match; store nothing.")
    ] = False,
    field: Fields = None,
    date_order: DateOrder = None,
    encoding: Encoding = "utf-8",
    db: Db = None,
) -> None:
    """Store and match documents, and print the new alerts."""
    paths = _or_standard_input(files)
    settings = {"fields": pairs(field, "--field"), "date_order": date_order}
    if dry_run and history:
        raise typer.BadParameter("give either --dry-run or --history")
    if dry_run:
        listing = Listing({"profile": "profile_id", "score": "score", "document": "document_id"})
        with Refusals() as refuse, reach_service(db, **settings) as reached:
            for batch in read_batches(paths, reached.settings, refuse, encoding):
                listing.write(reached.match(batch, on_refused=refuse.document))
        return
    if not server_url(db):
        with Refusals() as refuse, open_service(db, **settings) as service:
            _publish_locally(service, paths, refuse, encoding, history=history)
        return
    with (
        Refusals() as refuse,
        reach_service(db, **settings) as server,
        _printing(server, paths, refuse, encoding) as (printer, batches),
    ):
        for batch in batches:
            printer.write(server.publish(batch, history=history, on_refused=refuse.document))


@app.command()
def withdraw(
    documents: Annotated[list[str], typer.Argument(metavar="DOCUMENT", help="Documents' ids.")],
    db: Db = None,
) -> None:
    """Erase documents, and take their alerts and votes back."""
    with Refusals() as refuse, reach_service(db) as service:
        for document in documents:
            try:
                service.withdraw(document)
                say(f"Withdrew {document}.")
            except NotFoundError as error:
                refuse("error", error)


@contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """So that a scratch database is removed, and committed alerts are printed."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def read_batches(
    paths: list[str], settings: "Settings", refuse: Refusals, encoding: str = "utf-8"
) -> Generator[list["Document"], None, None]:
    """Yield the files' documents in batches, under a progress bar."""
    from filter_service.sources.batches import available_batches, full_batches
    from filter_service.sources.files import Reader, can_wait, size_on_disk

    reader = Reader(refuse, encoding, note=lambda text: say(printable(text)))
    in_batches = available_batches if can_wait(paths) else full_batches
    done = 0
    with progress("Reading", size_on_disk(paths)) as advance:
        for batch in in_batches(reader.documents(paths, settings)):
            yield batch
            done += len(batch)
            advance(0, counted(done, "document"), completed=reader.bytes_read)


def _publish_locally(
    service: "FilterService", paths: list[str], refuse: Refusals, encoding: str, *, history: bool
) -> None:
    from filter_service.sources.files import can_wait

    gc.freeze()  # or a collection in mid-stream walks every loaded module
    with (
        _printing(service, paths, refuse, encoding) as (printer, batches),
        printer.following(service),
    ):
        # Within one call, a batch is matched while the one before it commits.
        for documents in batches if can_wait(paths) else [chain.from_iterable(batches)]:
            service.ingest(
                documents, history=history, on_refused=refuse.document, on_alerts=printer.write
            )
    if not history and (waiting := service.candidates_waiting()):
        say(f"Waiting for the judge: {counted(waiting, 'candidate')}. `serve` or `judge` asks it.")
    unmatched = printer.documents and not (printer.alerts or history)
    if unmatched and not service.count_profiles(owner=None):
        say('You have no profiles yet. Add one with: filter-service subscribe "your topic"')


@contextmanager
def _printing(
    service: "Service", paths: list[str], refuse: Refusals, encoding: str
) -> Iterator[tuple[Printer, Iterator[list["Document"]]]]:
    """Provide the files' batches and a printer for their alerts, and print a summary at the end."""
    printer, read = Printer(), read_batches(paths, service.settings, refuse, encoding)
    with unwinding_on_sigterm(), closing(read):
        yield printer, map(printer.track, read)
    documents, alerts = counted(printer.documents, "document"), counted(printer.alerts, "new alert")
    summary = f"{documents} read, {alerts}"
    say(summary + (f", {refuse.count:,} refused." if refuse.count else "."))


def _or_standard_input(files: list[str] | None) -> list[str]:
    if not files and (sys.stdin is None or sys.stdin.isatty()):
        raise typer.BadParameter("name a file, or pipe documents in", param_hint="FILE")
    return files or ["-"]
