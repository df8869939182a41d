"""Commands that ask why, what if, and what else is like this."""

import sys
import textwrap
from shutil import get_terminal_size
from typing import TYPE_CHECKING, Annotated, Any

import typer

from filter_service.cli.alerts import headline
from filter_service.cli.options import Db, DocumentId, Limit, ProfileId, reach_service
from filter_service.cli.output import (
    Columns,
    counted,
    on_terminal,
    printable,
    say,
    show,
    write_json,
)
from filter_service.cli.profiles import Examples, Language, Query, Rule, Sensitivity, Threshold

if TYPE_CHECKING:
    from filter_service.model import Explanation, Preview

app = typer.Typer()

HIT_COLUMNS: Columns = {"document": "document_id", "score": "score", "title": headline}


@app.command()
def explain(profile: ProfileId, document: DocumentId, db: Db = None) -> None:
    """Say why a document matches a profile, or why not."""
    with reach_service(db) as service:
        explanation = service.explain(profile, document)
        if not on_terminal():
            write_json([explanation])
            return
        title = service.document(document).title
    for label, value in {"Document": title or document, **_facts(explanation)}.items():
        if value:
            lines = textwrap.wrap(printable(value), max(20, get_terminal_size().columns - 11))
            print(typer.style(f"{label:<10}", bold=True), f"\n{'':11}".join(lines))


@app.command()
def preview(
    query: Query = None,
    rule: Rule = None,
    example: Examples = None,
    threshold: Threshold = None,
    sensitivity: Sensitivity = None,
    language: Language = None,
    profile: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Start from this profile and its votes."),
    ] = None,
    limit: Limit = 20,
    db: Db = None,
) -> None:
    """List what a profile would have got from the latest documents."""
    if query is None and rule is None and profile is None and not example:
        raise typer.BadParameter("give a QUERY, --rule, --example or --profile")
    from filter_service.sources.records import read_profile

    given = {
        "query": query,
        "rule": rule,
        "examples": example or None,
        "threshold": threshold,
        "sensitivity": sensitivity,
        "language": language,
    }
    with reach_service(db) as service:
        record = service.profile(profile).model_dump() if profile else {}
        record |= {name: value for name, value in given.items() if value is not None}
        found = service.preview(read_profile(record, default_id="(preview)"), limit=limit)
    if found.reading.parts():
        say(str(found.reading))
    show(found.hits, HIT_COLUMNS)
    if found.weakest and on_terminal():
        say("The weakest matches:")
        show(found.weakest, HIT_COLUMNS)
    say(_summary(found))


@app.command()
def near_misses(profile: ProfileId, limit: Limit = 10, db: Db = None) -> None:
    """List the stored documents on which a vote would teach a profile most."""
    with reach_service(db) as service:
        show(service.near_misses(profile, limit=limit), HIT_COLUMNS, empty="No near misses.")


@app.command()
def teach(profile: ProfileId, db: Db = None) -> None:
    """Vote on ten stored documents, each chosen for what the vote would teach."""
    from filter_service.engine.analysis import visible_text
    from filter_service.inbox.excerpts import one_line, title_of
    from filter_service.model.insight import ROUND

    voted, skipped = 0, set[str]()
    with reach_service(db) as service:
        while voted < ROUND:
            hits = service.near_misses(profile, limit=len(skipped) + 1)
            if not (unseen := [hit.document_id for hit in hits if hit.document_id not in skipped]):
                say("No stored document is left to ask about.")
                break
            document = service.document(unseen[0])
            say(f"\n{voted + 1} of {ROUND}: {title_of(document)}")
            say(one_line(visible_text(document), 300))
            say("Would you want it? y, n, s to skip, q to stop")
            answer = (sys.stdin.readline() or "q").strip().lower()[:1]
            if answer in ("y", "n"):
                service.feedback(profile, document.id, answer == "y")
                voted += 1
            elif answer == "s":
                skipped.add(document.id)
            elif answer == "q":
                break
    say(f"Taught {profile} with {counted(voted, 'vote')}.")


@app.command()
def words(profile: ProfileId, limit: Limit = 20, db: Db = None) -> None:
    """List the words that a profile has learned from its votes."""
    with reach_service(db) as service:
        learned = service.learned_words(profile, limit=limit)
        show(learned, ["weight", "word"], empty="None yet: vote on some alerts.")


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


def _facts(why: "Explanation") -> dict[str, str]:
    cut = ""
    if why.strength is not None and why.cut is not None:
        cut = f"{why.strength:.3f} against the {why.cut:.3f} needed"
    rule = ""
    if why.rule_satisfied is not None:
        clauses = (f"{clause.text}: {'yes' if clause.holds else 'no'}" for clause in why.clauses)
        rule = f"{'satisfied' if why.rule_satisfied else 'not satisfied'} ({'; '.join(clauses)})"
    return {
        "Matches": f"{'yes' if why.matches else 'no'}. {why.reason}",
        "Score": f"{why.score:.3f}",
        "Confidence": "" if why.confidence is None else f"{why.confidence:.0%}",
        "Strength": cut,
        "Words": ", ".join(f"{term.word} {term.weight:.3f}" for term in why.terms[:12]),
        "Against": ", ".join(term.word for term in why.against[:12]),
        "Missing": ", ".join(why.missing),
        "Rule": rule,
        "Alerted": "yes" if why.alerted else "no",
        "Your vote": {True: "up", False: "down", None: ""}[why.vote],
    }


def _summary(found: "Preview") -> str:
    if not found.documents:
        return "No documents are stored yet. `publish --history` stores some without alerting."
    summary = f"{found.matches:,} of the latest {counted(found.documents, 'document')} match"
    if found.alerts_per_day is not None:
        summary += f", about {found.alerts_per_day:,.1f} a day"
    if found.below_cut:
        summary += f". Another {found.below_cut:,} satisfy the rule but fall below the cut"
    steps = [each for each in found.by_sensitivity if each.sensitivity.is_integer()]
    if steps:
        summary += ".\nBy --sensitivity: " + ", ".join(
            f"{each.sensitivity:g} gives {each.matches:,}" for each in steps
        )
    return summary + "."
