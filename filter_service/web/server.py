"""The application on uvicorn."""

import os
import socket

import uvicorn
from fastapi import FastAPI

from filter_service.errors import InputError

GRACE_SECONDS = 20
"""How long shutdown waits for requests that are under way."""


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        self._app = app
        config = uvicorn.Config(
            app,
            lifespan="on",
            ws="none",
            log_config=None,
            access_log=False,  # it would record paths, and some hold secrets
            server_header=False,
            timeout_keep_alive=75,  # longer than proxies keep theirs, so that they close first
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._app.state.events.close()
        await super().shutdown(sockets)


def listen(host: str, port: int) -> socket.socket:
    """Bind before anything else happens, so that a taken port cannot waste the first sign-in."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise InputError(
            f"cannot listen on {host}:{port}: {cause}. See --host and --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
