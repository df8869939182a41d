"""The whole loop on the bundled sample: subscribe, publish, vote, and see the alerts change."""

import os
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from filter_service.cli.alerts import headline
from filter_service.cli.documents import unwinding_on_sigterm
from filter_service.cli.output import Columns, Listing, counted, progress
from filter_service.cli.profiles import PROFILE_COLUMNS

if TYPE_CHECKING:
    from filter_service.core import FilterService
    from filter_service.model import Alert, Document, Profile

app = typer.Typer()

TOPIC = "cranes"
LIKED_TAG = "nature"
"""The demo's reader watches birds. The tag stands in for their taste; the engine never sees it."""
WAIT_SECONDS = 30
"""How long the second day waits for someone to sign in and watch it."""
PACE_SECONDS = 2

_COLUMNS: Columns = {"profile": "profile_id", "document": "document_id", "title": headline}


@app.command()
def demo(
    inbox: Annotated[
        bool | None,
        typer.Option(
            "--inbox/--no-inbox",
            help="End in the web inbox, or print it all and exit. Default: inbox on a terminal.",
        ),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Default: any free one.")] = 0,
) -> None:
    """Show the whole loop on a bundled sample."""
    from filter_service.core import FilterService
    from filter_service.settings import Settings

    if inbox is None:
        inbox = sys.stdin.isatty() and sys.stdout.isatty()
    profiles, first_day, second_day = load_sample()
    # The defaults: variables that are set for a real service must not reach the demo.
    settings = Settings.model_construct()
    with unwinding_on_sigterm(), FilterService.open(":memory:", settings) as service:
        if inbox:
            _print_first_day(service, profiles, _ending_now(first_day))
            _serve_second_day(service, second_day, port)
        else:
            _print_first_day(service, profiles, first_day)
            _print_second_day(service, second_day)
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


def _print_first_day(
    service: "FilterService", profiles: list["Profile"], first_day: list["Document"]
) -> None:
    print("The news here is model-written, about invented organisations. The results are real.")

    _step("1. Subscribe")
    service.subscribe(profiles)
    _table(profiles, PROFILE_COLUMNS)

    _step(f"2. Publish the first day's {len(first_day)} stories")
    with progress("Matching"):
        alerts = service.publish(first_day)
    _table(alerts, _COLUMNS)

    _step(f'3. Vote. "{TOPIC}" found both birds and machines, and this reader means the birds')
    with progress("Learning"):
        votes = cast_votes(service, alerts)
    _table(votes, {"vote": "vote", "document": "document_id", "title": "title"})


def _print_second_day(service: "FilterService", second_day: list["Document"]) -> None:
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


def _serve_second_day(service: "FilterService", second_day: list["Document"], port: int) -> None:
    import asyncio
    import threading
    import webbrowser

    from filter_service.accounts import Accounts
    from filter_service.cli.serve import run_server
    from filter_service.model import ADMIN

    accounts, links = Accounts(service), []

    def invite(link: str) -> None:
        _step(f"4. The second day's {len(second_day)} stories now flow into your inbox")
        print(f"  {link}\n  The link signs you in. Ctrl-C ends the demo, which keeps nothing.")
        sys.stdout.flush()
        links.append(link)
        if sys.stdout.isatty() and _has_desktop():
            links.append(accounts.create_link(ADMIN, service.settings.base_url))  # each works once
            threading.Thread(target=webbrowser.open, args=links[-1:], daemon=True).start()

    def nobody_has_come() -> bool:
        return all(accounts.identify(link.rpartition("/")[2], "link") for link in links)

    async def flow(_: "FilterService") -> None:
        for _second in range(WAIT_SECONDS):
            if await asyncio.to_thread(nobody_has_come):
                await asyncio.sleep(1)
        for document in second_day:
            await asyncio.sleep(PACE_SECONDS)
            await asyncio.to_thread(service.publish, _ending_now([document]))

    run_server(service, port=port, tasks=[flow], on_ready=invite)


def _has_desktop() -> bool:
    """Without a desktop, `webbrowser` would start a text browser in this terminal."""
    shown = any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    return shown or sys.platform in ("darwin", "win32")


def _ending_now(documents: list["Document"]) -> list["Document"]:
    now = datetime.now(UTC)
    shift = now - (documents[-1].published or now)
    return [
        each.model_copy(update={"published": each.published + shift if each.published else now})
        for each in documents
    ]


def _step(heading: str) -> None:
    typer.secho(f"\n{heading}", bold=True, fg="cyan")


def _table(rows: Iterable[object], columns: Columns) -> None:
    Listing(columns, always_table=True).write(rows)
