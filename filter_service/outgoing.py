"""The one HTTP client for addresses that users supply: feeds, webhooks and chat.

It guards against SSRF: it resolves each host, checks the addresses and connects to those. So no
redirect and no DNS rebinding reaches a private network.
"""

import asyncio
import os
import socket
import ssl
import time
import zlib
from collections.abc import Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from ipaddress import IPv4Address, IPv4Network, IPv6Network, ip_address
from typing import Any, Literal

import anyio
import httpcore
import httpx

from filter_service.errors import FilterServiceError, InputError
from filter_service.hosts import ascii_host

Networks = Sequence[IPv4Network | IPv6Network]

MAX_BYTES = 10_000_000
MAX_REDIRECTS = 10
MAX_RETRY_AFTER = 24 * 3600
_HEADERS = {"user-agent": "filter-service/1.0", "accept": "*/*", "accept-encoding": "gzip"}
_REDIRECTS = (301, 302, 303, 307, 308)
_HTTP_ERRORS = (
    httpcore.NetworkError,
    httpcore.ProtocolError,
    httpcore.TimeoutException,
    httpx.InvalidURL,
)
_WRAPS_IPV4 = (IPv6Network("::ffff:0:0/96"), IPv6Network("64:ff9b::/96"))
_UNICAST = IPv6Network("2000::/3")
# Special ranges that `is_global` accepts in some releases of Python, and Azure's host agent.
_NOT_PUBLIC = (IPv4Network("192.0.0.0/24"), IPv4Network("168.63.129.16/32"))


class RequestError(FilterServiceError):
    """A request that got no usable answer. The message is the cause."""


class PrivateAddressError(RequestError, InputError):
    """The host is on a network that the operator has not allowed."""


def is_allowed(address: str, allowed: Networks) -> bool:
    """Whether an IP address is public, or inside a network that the operator allows."""
    ip = ip_address(address)
    if ip.version == 6:
        wraps = any(ip in network for network in _WRAPS_IPV4)
        ip = IPv4Address(ip.packed[-4:]) if wraps else ip.sixtofour or ip
    if any(ip in network for network in allowed):
        return True
    if ip.version == 6:
        return ip.is_global and ip in _UNICAST
    return ip.is_global and not ip.is_multicast and not any(ip in net for net in _NOT_PUBLIC)


def resolve(host: str, allowed: Networks) -> list[str]:
    """The addresses of a host that may be dialled. It blocks."""
    try:
        found = socket.getaddrinfo(ascii_host(host), None, type=socket.SOCK_STREAM)
    except (OSError, ValueError) as error:
        raise RequestError(f"cannot find the host {host}") from error
    addresses = dict.fromkeys(str(entry[4][0]) for entry in found)
    if usable := [address for address in addresses if is_allowed(address, allowed)]:
        return usable
    raise PrivateAddressError(
        f"{host} is a private address; the operator can allow its network"
        " with FILTER_SERVICE_ALLOWED_NETWORKS"
    )


def refuse_private(host: str, allowed: Networks) -> None:
    """Refuse a private host as it is entered. One that is not found passes: it may exist later."""
    try:
        resolve(host, allowed)
    except PrivateAddressError:
        raise
    except RequestError:
        return


def parse_url(text: str) -> httpx.URL:
    """An http or https address, or an InputError."""
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 65536:
            return url
    raise InputError("the address must be a URL that starts with http:// or https://")


def redirected(url: httpx.URL, location: str) -> httpx.URL:
    """The address that `location` names. It has the password of `url` if that may go there."""
    try:
        return _with_password(parse_url(str(url.join(location))), url)
    except httpx.InvalidURL as error:
        raise InputError(str(error)) from None


def _with_password(url: httpx.URL, first: httpx.URL) -> httpx.URL:
    inherits = first.userinfo and not url.userinfo and _same_origin(first, url)
    return url.copy_with(userinfo=first.userinfo) if inherits else url


def _same_origin(first: httpx.URL, then: httpx.URL) -> bool:
    """A step from http up to https on the usual ports counts as the same origin, as in httpx."""
    same_scheme = first.scheme == then.scheme or (then.scheme == "https" and then.port is None)
    return same_scheme and (first.host, first.port) == (then.host, then.port)


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: httpx.Headers
    body: bytes
    url: str
    """Where the answer came from, after redirects."""
    moved_to: str | None = None
    """The address to use from now on, when permanent redirects led away from the first."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def status_line(self) -> str:
        return f"HTTP {self.status} {httpx.codes.get_reason_phrase(self.status)}".strip()

    @property
    def retry_after(self) -> float | None:
        """The seconds that the server asks to be left alone, at most a day."""
        value = self.headers.get("retry-after", "").strip()
        with suppress(ValueError, OverflowError):
            date = parsedate_tz(value)
            seconds = mktime_tz(date) - time.time() if date else int(value)
            return min(max(seconds, 0), MAX_RETRY_AFTER)
        return None


class Client:
    """Keeps connections alive and ignores proxy variables. Close it after use.

    A cookie lasts for the redirects of one request.
    """

    def __init__(self, allowed: Networks) -> None:
        # httpcore, not httpx: only its pool takes a network backend, which is where the guard sits.
        self._pool = httpcore.AsyncConnectionPool(
            ssl_context=tls_context("http"),
            max_connections=None,
            max_keepalive_connections=16,
            keepalive_expiry=4,
            network_backend=_GuardedBackend(allowed),
        )

    async def aclose(self) -> None:
        await self._pool.aclose()

    async def get(
        self,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        timeout: float = 30,
        max_bytes: int = MAX_BYTES,
    ) -> Response:
        return await self.request(
            "GET", url, headers=headers, timeout=timeout, max_bytes=max_bytes, follow=True
        )

    async def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        content: bytes | None = None,
        timeout: float = 30,
        max_bytes: int = MAX_BYTES,
        follow: bool = False,
        truncate: bool = False,
    ) -> Response:
        """Any status is an answer; all else is a RequestError.

        `timeout` covers everything, redirects included. A body of more than `max_bytes`, before
        or after inflating, is an error, or with `truncate` is left unread.
        """
        sent, cookies = httpx.Headers(_HEADERS), httpx.Cookies()
        moved_to, permanent = None, True
        try:
            sent.update(headers)
            target = first = parse_url(url)
            async with asyncio.timeout(timeout):
                for _ in range(MAX_REDIRECTS + 1):
                    plain = target.copy_with(userinfo=b"") if target.userinfo else target
                    request = httpx.Request(method, plain, headers=sent, content=content)
                    async with aclosing(await self._send(request, target, cookies)) as got:
                        status, received = got.status, httpx.Headers(got.headers)
                        if not (follow and status in _REDIRECTS and "location" in received):
                            body = await _read(got, received, max_bytes, truncate)
                            return Response(status, received, body, str(target), moved_to)
                    _keep_cookies(cookies, request, received)
                    target = _with_password(redirected(target, received["location"]), first)
                    if not _same_origin(first, target):
                        sent.pop("authorization", None)
                    permanent = permanent and status in (301, 308)
                    moved_to = str(target) if permanent else moved_to
            raise RequestError(f"more than {MAX_REDIRECTS} redirects")
        except RequestError:
            raise
        except TimeoutError as error:
            raise RequestError(f"no complete answer within {timeout:g} seconds") from error
        except (*_HTTP_ERRORS, ValueError, OSError, zlib.error) as error:
            raise RequestError(cause_of(error)) from error

    async def _send(
        self, request: httpx.Request, url: httpx.URL, cookies: httpx.Cookies
    ) -> httpcore.Response:
        """Only `url` has the password: the cookie jar would read it as part of the host."""
        content = request.content or None
        if cookies:
            cookies.set_cookie_header(request)
        if url.userinfo:
            next(httpx.BasicAuth(url.username, url.password).auth_flow(request))
        target = httpcore.URL(
            scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path
        )
        return await self._pool.handle_async_request(
            httpcore.Request(request.method, target, headers=request.headers.raw, content=content)
        )


@cache
def tls_context(protocol: Literal["http", "smtp"]) -> ssl.SSLContext:
    """The system's trust store, with SSL_CERT_FILE. Loading it takes tens of milliseconds.

    Each protocol has its own, because httpcore makes the one that it is given announce HTTP.
    """
    return ssl.create_default_context()


class _GuardedBackend(httpcore.AsyncNetworkBackend):
    def __init__(self, allowed: Networks) -> None:
        self._allowed = allowed
        self._backend = httpcore.AnyIOBackend()

    async def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> Any:
        # In a thread of its own: names that hang would fill those that queries need.
        *first, last = await anyio.to_thread.run_sync(
            resolve, host, self._allowed, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)
        )
        for address in first:
            with suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return await self._backend.connect_tcp(address, port, timeout=3)
        return await self._backend.connect_tcp(last, port)


def _keep_cookies(cookies: httpx.Cookies, request: httpx.Request, received: httpx.Headers) -> None:
    """Keep those that can be sent back, since a header must be ASCII."""
    given = [("set-cookie", each) for each in received.get_list("set-cookie") if each.isascii()]
    cookies.extract_cookies(httpx.Response(200, headers=given, request=request))


async def _read(
    response: httpcore.Response, headers: httpx.Headers, limit: int, truncate: bool
) -> bytes:
    """The body, inflated no further than the limit."""
    coding = headers.get("content-encoding", "").lower()
    packed = coding in ("gzip", "x-gzip", "deflate")
    inflater = None
    body, received = bytearray(), 0
    async for chunk in response.aiter_stream():
        received += len(chunk)
        if packed and chunk:
            inflater = inflater or zlib.decompressobj(_window_bits(coding, chunk[0]))
            chunk = inflater.decompress(chunk, limit + 1 - len(body))
        body += chunk
        if max(received, len(body)) > limit:
            if truncate:
                break
            raise RequestError(f"the answer is larger than the limit of {limit:,} bytes")
    return bytes(body[:limit])


def _window_bits(coding: str, first_byte: int) -> int:
    """Tell zlib to read a gzip or zlib header, or none: some servers send deflate without."""
    has_header = first_byte == 0x1F or first_byte & 0x8F == 0x08
    return 32 + zlib.MAX_WBITS if has_header or coding != "deflate" else -zlib.MAX_WBITS


def cause_of(error: BaseException) -> str:
    """The innermost reason, which libraries wrap in layers that often have no message."""
    inner: BaseException | None = error
    while inner:
        if isinstance(inner, ssl.SSLCertVerificationError):
            return f"the TLS certificate is not trusted: {inner.verify_message}"
        if isinstance(inner, ssl.SSLError):
            return f"TLS failed: {inner.reason}"
        if isinstance(inner, OSError) and inner.errno:
            return os.strerror(inner.errno).lower()
        inner = inner.__cause__ or inner.__context__
    if isinstance(error, httpcore.RemoteProtocolError):
        return "the server closed the connection early, or does not speak HTTP"
    if isinstance(error, zlib.error):
        return "the compressed answer is damaged"
    return str(error) or "the connection was lost"
