"""Profiles that have a doubtful rule, have gone quiet, or send much of the stream."""

from collections.abc import Iterable, Iterator

import numpy as np
import orjson
from sqlalchemy import Connection, select

from filter_service.core import owners, timeline
from filter_service.core.profiles import RULE_ALONE
from filter_service.db import alert_log, schema
from filter_service.db.counters import read_counters
from filter_service.db.dialects import among, storable
from filter_service.engine.rules import native_rule
from filter_service.model import ProfileWarning

LATEST = 50
"""The alerts that give a profile's pace."""
OVERDUE = 8
"""It is quiet once that pace would have given this many alerts since the last."""
LONG_SILENCE = 5000
"""Or, without any alert, after this many documents."""
FLOOD = 1 / 3
"""The share of the stream above which it floods, unless its rule alone decides."""

p = schema.profiles.c


def profile_warnings(
    connection: Connection, owner: str, ids: Iterable[str], language: str
) -> Iterator[ProfileWarning]:
    counters = read_counters(connection)
    chosen = p.owner == owners.id_of(owner), among(connection, p.name, map(storable, ids)), p.active
    query = select(p.number, p.name, p.since, p.timeline, p.threshold, p.definition)
    query = query.where(*chosen).order_by(p.name)
    rows = connection.execute(query).all()
    latest = alert_log.latest(connection, np.sort([row.number for row in rows]).astype(int), LATEST)
    for number, name, since, events, threshold, definition in rows:
        profile = orjson.loads(definition)
        if error := native_rule(profile.get("rule", ""), profile.get("language", language))[1]:
            message = f"Its rule may not match what you meant. At column {error.position + 1}, "
            yield ProfileWarning(name, "doubtful", f"{message}{error.cause}.")
            continue
        seqs = sorted(latest.document[latest.profile == number].tolist(), reverse=True)
        start = seqs[-1] - 1 if len(seqs) == LATEST else min([since, *seqs])
        # A pause or an edit gives it a new start.
        silent = counters.documents - max(since, timeline.last_event(events), *seqs[:1])
        overdue = silent * len(seqs) / max(seqs[0] - start, 1) if seqs else 0
        share = len(seqs) / max(counters.documents - start, 1)
        if silent >= LONG_SILENCE or (overdue >= OVERDUE and silent >= LONG_SILENCE / 10):
            message = f"It has gone quiet: no alert in the last {silent:,} documents. {_MORE}"
            yield ProfileWarning(name, "quiet", message)
        elif len(seqs) == LATEST and share > FLOOD and threshold != RULE_ALONE:
            message = (
                f"It floods you: {share:.0%} of the latest documents raised an alert. {_FEWER}"
            )
            yield ProfileWarning(name, "flooding", message)


_MORE = "Vote on its near misses, add words to its query, or raise its sensitivity."
_FEWER = "Vote some down, narrow its query, or lower its sensitivity."
