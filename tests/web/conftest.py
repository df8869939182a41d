import socket

import pytest

from tests.web.running import running


@pytest.fixture
def server(service):
    with running(service) as started:
        yield started


@pytest.fixture
def admin(server):
    return server.client()


@pytest.fixture
def confined(service, monkeypatch):
    """A server that can look up and dial nothing but itself, whatever addresses it is sent."""
    connect, look_up = socket.socket.connect, socket.getaddrinfo

    def connect_to_itself(sock, address):
        if address[:2] != ("127.0.0.1", service.settings.port):
            raise ConnectionRefusedError("this test allows no outgoing connection")
        return connect(sock, address)

    def look_up_loopback(host, *arguments, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise socket.gaierror(socket.EAI_NONAME, "this test allows no look-up")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket.socket, "connect", connect_to_itself)
    monkeypatch.setattr(socket, "getaddrinfo", look_up_loopback)
    with running(service, loop="asyncio") as started:  # uvloop would go around both
        yield started
