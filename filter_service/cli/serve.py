"""`serve`: the web inbox, the API, and the background work that goes with them."""

import gc
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from filter_service.cli.options import Db, open_service
from filter_service.cli.output import on_terminal, say

if TYPE_CHECKING:
    from filter_service.core import FilterService
    from filter_service.web.app import Task

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[
        str | None, typer.Option(help="Default: 127.0.0.1. Use 0.0.0.0 to let other machines in.")
    ] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Default: 8000.")] = None,
    db: Db = None,
) -> None:
    """Run the web inbox, the API, feeds and delivery."""
    from filter_service.cli.logs import configure_logging

    with open_service(db, host=host, port=port) as service:
        configure_logging(service.settings)
        run_server(service)


def run_server(
    service: "FilterService",
    *,
    port: int | None = None,
    tasks: Sequence["Task"] = (),
    on_ready: Callable[[str], None] | None = None,
) -> None:
    """Serve until SIGINT or SIGTERM. `on_ready` gets a sign-in link in place of the greeting."""
    from filter_service.model import ADMIN
    from filter_service.web.app import TASKS, create_app
    from filter_service.web.server import Server, listen

    settings = service.settings
    with listen(settings.host, settings.port if port is None else port) as listener:
        settings.port = listener.getsockname()[1]
        web = create_app(service, [*TASKS, *tasks])
        accounts, url = web.state.accounts, settings.base_url
        first, token = accounts.start()
        if on_ready:
            on_ready(accounts.create_link(ADMIN, url))
        elif first and (token or on_terminal()):
            # Not in the log on standard error. A container logs standard output too, so where
            # the operator gave a token, and has another way in, only a terminal gets the link.
            link = accounts.create_link(ADMIN, url)
            typer.echo(f"Serving {url}\nSign in with this link, once: {link}")
            if token:
                typer.echo(f"The administrator's API token, not shown again: {token}")
        else:
            typer.echo(f"Serving {url}\nFor a sign-in link: filter-service users link")
        if settings.admin_token and len(settings.admin_token) < 16:
            say("warning: FILTER_SERVICE_ADMIN_TOKEN is short enough to guess")
        gc.freeze()  # or each full collection walks every loaded module, and streams wait for it
        # A request gives up the GIL hundreds of times, and by default waits 5 ms to get it back.
        sys.setswitchinterval(0.0002)
        # uvicorn raises the signal again once it has stopped. This way the database still closes.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            Server(web).run([listener])
