"""Commands for more like this, the stream's topics and a change of model."""

from contextlib import ExitStack
from typing import Annotated, Any

import typer

from filter_service.cli.options import (
    Db,
    DocumentId,
    Limit,
    database_location,
    load_settings,
    reach_service,
)
from filter_service.cli.output import progress, say, show

app = typer.Typer()


@app.command()
def similar(document: DocumentId, limit: Limit = 10, db: Db = None) -> None:
    """List the stored documents most like one."""
    with reach_service(db) as service:
        hits = service.similar(document, limit=limit)
    columns = {"score": "score", "document": "document_id", "title": "title"}
    show(hits, columns, empty="No other document is like it.")


@app.command("more-like")
def more_like(
    document: DocumentId,
    profile_id: Annotated[
        str | None, typer.Option("--id", help="The new profile's id. Default: its first words.")
    ] = None,
    db: Db = None,
) -> None:
    """Subscribe to documents like a stored one."""
    with reach_service(db) as service:
        profile = service.subscribe_like(document, profile_id)
    show([profile], ["id", "query"])


@app.command()
def topics(limit: Limit = 12, db: Db = None) -> None:
    """List what the latest documents are about, as queries to subscribe to."""
    with reach_service(db) as service:
        found = service.clusters(limit=limit)
    columns: dict[str, Any] = {"stories": "size", "query": "query"}
    columns["for example"] = lambda topic: topic.hits[0].title or topic.hits[0].document_id
    show(found, columns, empty="No topic stands out yet: it takes three stories on one subject.")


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
    from filter_service.service import FilterService
    from filter_service.service.scoring import REMEMBERED

    settings = load_settings()
    changes = settings.model_dump(include=REMEMBERED & settings.model_fields_set)
    options = {"model": model, "language": language, "embedding_model": embedding_model}
    changes |= {name: value for name, value in options.items() if value is not None}
    if weighting is not None:
        changes["weighting"] = None if weighting == "default" else weighting
    settings.model_fields_set.difference_update(REMEMBERED)  # or opening would refuse them

    with FilterService.open(database_location(db), settings) as service, ExitStack() as bars:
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
