"""Commands that carry a user's profiles, votes and alerts to another service."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

from filter_service.cli.options import Db, open_service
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
