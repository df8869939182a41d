"""PostgreSQL's connection strings, in every form that libpq reads, and engines for them."""

import re
from urllib.parse import parse_qsl, unquote

from sqlalchemy import Engine, create_engine

from filter_service.errors import InputError, MissingExtraError

Parameters = dict[str, str]
"""By libpq's names, such as `host` and `dbname`."""

_SCHEME = re.compile(r"postgres(?:ql)?(?:\+\w+)?:(?P<slashes>//)?", re.IGNORECASE)
_KEYWORDS = re.compile(
    r"(?:[\w ]+=.*[\s;])?(?:host|hostaddr|port|dbname|user|password|service)\s*=", re.IGNORECASE
)
# People leave @ and / in a password unescaped. libpq would take the rest for a host, and show it.
_CREDENTIALS = re.compile(r"(?P<user>[^:/?]*):(?P<password>(?:(?!\?[a-z_]{4,}=).)*)@")

_DEFAULTS = {"connect_timeout": "10", "keepalives_idle": "20", "tcp_user_timeout": "60000"}
"""Without these, a host that vanishes leaves its clients waiting for hours."""


def is_connection_string(location: str) -> bool:
    return bool(_SCHEME.match(location.strip()) or _KEYWORDS.match(location.strip()))


def parse(location: str) -> Parameters:
    """Read a URL or `keyword=value` pairs. No error repeats a password."""
    try:
        from psycopg import ProgrammingError
        from psycopg.conninfo import conninfo_to_dict, make_conninfo
    except ImportError:
        raise MissingExtraError("PostgreSQL", "postgres") from None
    text, named = _split(location.strip())
    named.pop("pgbouncer", None)  # hosts add it for Prisma. Here a pooler needs no switch
    try:
        found = conninfo_to_dict(make_conninfo(text, **named))
        float(found.get("connect_timeout") or 0)  # libpq checks the other values as it connects
    except (ProgrammingError, ValueError) as error:
        may_quote_password = "@" in text or "password" in location.lower()
        cause = "check its form and its options" if may_quote_password else error
        raise InputError(f"the database URL cannot be read: {cause}".strip()) from None
    return {name: str(value) for name, value in found.items()}


def describe(parameters: Parameters) -> str:
    """A URL for messages, without the password."""
    user, port = parameters.get("user"), parameters.get("port", "")
    hosts = parameters.get("host", parameters.get("hostaddr", "")).split(",")
    ports = port.split(",") if "," in port else [port] * len(hosts)
    servers = ",".join(":".join(filter(None, pair)) for pair in zip(hosts, ports, strict=False))
    return f"postgresql://{f'{user}@' if user else ''}{servers}/{parameters.get('dbname', '')}"


def engine(parameters: Parameters) -> Engine:
    several_hosts = "," in parameters.get("host", "") + parameters.get("hostaddr", "")
    return create_engine(
        "postgresql+psycopg://",
        connect_args={
            **_DEFAULTS,
            "target_session_attrs": "read-write" if several_hosts else None,
            **parameters,
            "client_encoding": "UTF8",
            "prepare_threshold": None,  # a pooler may give each transaction another session
        },
        pool_pre_ping=True,
        max_overflow=15,
        hide_parameters=True,
    )


def _split(location: str) -> tuple[str, Parameters]:
    """Take the password and the query out of a URL, since libpq is strict about their escapes."""
    if not (scheme := _SCHEME.match(location)):
        return location, {}
    if not scheme["slashes"]:
        raise InputError("the database URL cannot be read: it must begin with postgresql://")
    rest, named = location[scheme.end() :], {}
    if credentials := _CREDENTIALS.match(rest):
        named = {name: unquote(value) for name, value in credentials.groupdict().items() if value}
        rest = rest[credentials.end() :]
    address, _, query = rest.partition("?")
    return f"postgresql://{address}", named | dict(parse_qsl(query))
