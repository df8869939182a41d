"""Host names outside ASCII."""

import idna

from filter_service.errors import InputError


def ascii_host(host: str) -> str:
    """Apply IDNA 2008. Python's own codec is of 2003, and turns straße.de into strasse.de."""
    try:
        return host if host.isascii() else idna.encode(host, uts46=True).decode()
    except UnicodeError:
        raise InputError(f"{host[:100]} is not a domain name") from None
