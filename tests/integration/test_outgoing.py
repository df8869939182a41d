"""The guarded client. Only loopback servers started here are ever dialled."""

import gzip
import itertools
import socket
import time
import tracemalloc
from contextlib import aclosing
from email.utils import formatdate
from ipaddress import ip_network

import httpx
import pytest

from filter_service import outgoing
from filter_service.outgoing import Client, PrivateAddressError, RequestError, is_allowed
from filter_service.settings import Settings
from tests.doubles.receiver import Receiver

ONLY_FIRST = [ip_network("127.0.0.1/32")]


@pytest.fixture
def site():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
async def client():
    async with aclosing(Client(ONLY_FIRST)) as client:
        yield client


@pytest.mark.parametrize(
    "address",
    """127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1
    255.255.255.255 198.18.0.1 192.0.0.8 :: ::1 fe80::1 fe80::1%eth0 fc00::1 fec0::1 ff02::1
    ::ffff:127.0.0.1 ::ffff:100.64.0.1 64:ff9b::7f00:1 64:ff9b:1::1 2002:7f00:1:: ::127.0.0.1
    2001::1""".split(),  # noqa: SIM905
)
def test_addresses_that_are_not_public(address):
    assert not is_allowed(address, [])


@pytest.mark.parametrize("address", ["8.8.8.8", "2606:4700::1", "64:ff9b::808:808"])
def test_public_addresses(address):
    assert is_allowed(address, [])


def test_the_operator_allows_ranges_and_no_more(monkeypatch):
    monkeypatch.setenv("FILTER_SERVICE_ALLOWED_NETWORKS", "10.1.0.0/16, fd00::/8")
    allowed = Settings().allowed_networks
    assert all(is_allowed(ip, allowed) for ip in ("10.1.2.3", "::ffff:10.1.2.3", "fd00::5"))
    assert not is_allowed("10.2.0.1", allowed)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
async def test_a_private_host_is_never_dialled(site, host):
    async with aclosing(Client([])) as client:
        with pytest.raises(PrivateAddressError, match="FILTER_SERVICE_ALLOWED_NETWORKS"):
            await client.get(f"http://{host}:{site.server_port}/")
    assert site.connections == 0


async def test_a_redirect_cannot_leave_the_allowed_networks(site, client):
    with Receiver("127.0.0.2") as inner:
        site.answer = lambda request: (302, {"location": inner.url}, b"")
        with pytest.raises(PrivateAddressError):
            await client.get(site.url)
        assert inner.connections == 0


async def test_the_address_that_was_judged_is_the_one_dialled(site, client, monkeypatch):
    answers = iter(["127.0.0.1", "127.0.0.2"])
    real = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: real(next(answers), *a, **k))
    site.answer = lambda request: (200, {"connection": "close"}, b"ok")
    url = f"http://changing.test:{site.server_port}/"
    assert (await client.get(url)).body == b"ok"
    assert site.requests[0].headers["host"] == f"changing.test:{site.server_port}"
    with pytest.raises(PrivateAddressError):
        await client.get(url)


async def test_only_permanent_redirects_move_an_address(site, client):
    steps = {"/a": (301, "/b"), "/b": (302, "/c"), "/c": (308, "/d"), "/d": (200, "")}
    site.answer = lambda r: (steps[r.path][0], {"location": steps[r.path][1]}, b"")
    response = await client.get(site.url + "/a")
    assert (response.url, response.moved_to) == (site.url + "/d", site.url + "/b")
    assert (await client.get(site.url + "/b")).moved_to is None


@pytest.mark.parametrize(("location", "cause"), [("/", "10 redirects"), ("ftp://x/", "http://")])
async def test_redirects_that_lead_nowhere(site, client, location, cause):
    site.answer = lambda request: (302, {"location": location}, b"")
    with pytest.raises(RequestError, match=cause):
        await client.get(site.url)


async def test_a_password_is_sent_to_its_own_host_only(site, client):
    with Receiver() as other:
        site.answer = lambda request: (302, {"location": other.url}, b"")
        await client.get(f"http://name:word@{site.host}/")
        assert site.requests[0].headers["authorization"] == "Basic bmFtZTp3b3Jk"
        assert "authorization" not in other.requests[0].headers


async def test_an_endless_answer_is_cut_off(site, client):
    site.answer = lambda request: (200, {}, itertools.repeat(b"x" * 65536))
    with pytest.raises(RequestError, match="limit of 10,000,000 bytes"):
        await client.get(site.url)


async def test_a_hugely_compressed_answer_is_cut_off_in_bounded_memory(site, client):
    bomb = gzip.compress(bytes(50_000_000))
    site.answer = lambda request: (200, {"content-encoding": "gzip"}, bomb)
    tracemalloc.start()
    with pytest.raises(RequestError, match="limit of 100,000 bytes"):
        await client.get(site.url, max_bytes=100_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000


async def test_gzip_is_inflated_and_damage_is_named(site, client):
    site.answer = lambda request: (200, {"content-encoding": "gzip"}, gzip.compress(b"ab" * 9999))
    assert (await client.get(site.url)).body == b"ab" * 9999
    site.answer = lambda request: (200, {"content-encoding": "gzip"}, b"not gzip")
    with pytest.raises(RequestError, match="damaged"):
        await client.get(site.url)


async def test_a_trickling_answer_meets_the_deadline(site, client):
    site.answer = lambda request: (200, {}, (time.sleep(0.02) or b"x" for _ in itertools.count()))
    with pytest.raises(RequestError, match=r"within 0\.3 seconds"):
        await client.get(site.url, timeout=0.3)


async def test_a_server_that_is_down(client):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(RequestError, match="connection refused"):
            await client.get(f"http://127.0.0.1:{reserved.getsockname()[1]}/")


def test_retry_after_in_each_form():
    def wait(value):
        return outgoing.Response(429, httpx.Headers({"retry-after": value}), b"", "").retry_after

    assert (wait("120"), wait("-5"), wait("9" * 30), wait("soon")) == (120, 0, 86400, None)
    assert 500 < wait(formatdate(time.time() + 600, usegmt=True)) <= 600
