"""FILTER_SERVICE_* variables that are no settings: typing mistakes, and those of Kubernetes."""

import logging
import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import cache

PREFIX = "FILTER_SERVICE_"
_OF_COMMANDS = ("DB", "URL", "TOKEN", "CONFIG")
_SERVICE_LINK = re.compile(
    r"(\w+_)?(SERVICE_(HOST|PORT)\w*=|PORT_\d+_(TCP|UDP|SCTP)\w*=|PORT=(tcp|udp|sctp)://).*"
)
"""What a pod is given for a Service whose name begins with filter-service, as NAME=VALUE."""

log = logging.getLogger(__name__)


def settings_among(
    variables: Mapping[str, str | None], settings: Iterable[str]
) -> dict[str, str | None]:
    """Return the variables that give settings, and warn of each that was only meant to."""
    known, found = (*_OF_COMMANDS, *map(str.upper, settings)), {}
    for variable, value in variables.items():
        before, _, name = variable.upper().partition(PREFIX)
        if before or _SERVICE_LINK.fullmatch(f"{name}={value}"):
            continue
        if name in known:
            found[variable] = value
        else:
            _warn_once(name, known)
    return found


@cache
def _warn_once(name: str, known: tuple[str, ...]) -> None:
    nearest = get_close_matches(name, known, 1)
    advice = f"; did you mean {PREFIX}{nearest[0]}?" if nearest else ""
    log.warning("%s%s is no setting, and is ignored%s", PREFIX, name, advice)
