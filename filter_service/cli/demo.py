"""The whole loop on the bundled sample: subscribe, publish, vote, and see the alerts change."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import typer

from filter_service.cli.alerts import headline
from filter_service.cli.documents import scratch_database
from filter_service.cli.output import Columns, Listing, counted, progress
from filter_service.cli.profiles import PROFILE_COLUMNS

if TYPE_CHECKING:
    from filter_service.model import Alert, Document, Profile
    from filter_service.service import FilterService

app = typer.Typer()

TOPIC = "cranes"
LIKED_TAG = "nature"
"""The demo's reader watches birds. The tag stands in for their taste; the engine never sees it."""

_COLUMNS: Columns = {"profile": "profile_id", "document": "document_id", "title": headline}


@app.command()
def demo() -> None:
    """Show the whole loop on a bundled sample."""
    from filter_service.service import FilterService
    from filter_service.settings import Settings

    # The defaults: variables that are set for a real service must not reach the demo.
    with scratch_database() as db, FilterService.open(db, Settings.model_construct()) as service:
        tell_story(service)
    _step("Now with your own")
    print('  filter-service subscribe "your topic"\n  filter-service publish news.jsonl')


def load_sample() -> tuple[list["Profile"], list["Document"], list["Document"]]:
    """The profiles, the first day's news and the second's."""
    from filter_service import sample
    from filter_service.sources.records import parse_json, read_document, read_profile

    profiles = [
        read_profile(parse_json(line)) for line in sample.PROFILES.read_bytes().splitlines()
    ]
    news = [read_document(parse_json(line), {}) for line in sample.NEWS.read_bytes().splitlines()]
    return profiles, news[: len(news) // 2], news[len(news) // 2 :]


def cast_votes(service: "FilterService", alerts: list["Alert"]) -> list[dict[str, object]]:
    """Vote on the ambiguous topic's alerts as the demo's reader would."""
    votes: list[dict[str, object]] = []
    for alert in alerts:
        if alert.profile_id == TOPIC:
            liked = LIKED_TAG in service.document(alert.document_id).tags
            service.feedback(TOPIC, alert.document_id, liked)
            vote = "up" if liked else "down"
            votes.append({"vote": vote, "document_id": alert.document_id, "title": alert.title})
    return votes


def tell_story(service: "FilterService") -> None:
    profiles, first_day, second_day = load_sample()
    print("The news here is model-written, about invented organisations. The results are real.")

    _step("1. Subscribe")
    service.subscribe(profiles)
    _table(profiles, PROFILE_COLUMNS)

    _step(f"2. Publish the first day's {len(first_day)} stories")
    with progress("Matching (the first run also compiles the engine)"):
        alerts = service.publish(first_day)
    _table(alerts, _COLUMNS)

    _step(f'3. Vote. "{TOPIC}" found both birds and machines, and this reader means the birds')
    with progress("Learning"):
        votes = cast_votes(service, alerts)
    _table(votes, {"vote": "vote", "document": "document_id", "title": "title"})

    # A twin that has had no votes shows what they changed.
    twin = service.profile(TOPIC).model_copy(update={"id": f"{TOPIC}-without-votes"})
    service.subscribe(twin)
    _step(f"4. Publish the second day's {len(second_day)} stories")
    with progress("Matching"):
        alerts = service.publish(second_day)
    service.unsubscribe(twin.id, erase=True)
    _table([alert for alert in alerts if alert.profile_id != twin.id], _COLUMNS)

    kept = {alert.document_id for alert in alerts if alert.profile_id == TOPIC}
    held = [one for one in alerts if one.profile_id == twin.id and one.document_id not in kept]
    _step(f"5. The votes held back {counted(len(held), 'alert')} that the query alone would send")
    _table(held, {"document": "document_id", "title": headline})


def _step(heading: str) -> None:
    typer.secho(f"\n{heading}", bold=True, fg="cyan")


def _table(rows: Iterable[object], columns: Columns) -> None:
    Listing(columns, always_table=True).write(rows)
