"""Adding, changing and removing alerts. All of it runs inside a write transaction."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from sqlalchemy import Connection, Integer, Update, bindparam

from filter_service.db import dialects, schema
from filter_service.db.alert_log import blocks, reading
from filter_service.db.alert_log.blocks import BITS, distinct
from filter_service.db.alert_log.postings import Postings
from filter_service.db.alert_log.records import Records
from filter_service.db.counters import Counters, read_counters
from filter_service.engine.vectors import Flags, Ints

d = schema.documents.c
_VERSION = schema.documents.update().where(d.seq == bindparam("version"))
_COUNT = bindparam("count", type_=Integer)


def append(connection: Connection, counters: Counters, new: Records, leads: Records) -> None:
    """Number and store the alerts of new versions, a version at a time.

    `leads` are the stored leads of their stories. The caller stores the versions, with their
    `first_alert`, `alerts` and `fresh_alerts`.
    """
    if not new:
        return
    new.id[:] = counters.alerts + 1 + np.arange(len(new))
    new.duplicate_of[~new.imported] = _link(leads, new)[~new.imported]
    store(connection, counters.alerts, counters.alerts + len(new), new)
    counters.alerts += len(new)


def append_late(connection: Connection, counters: Counters, new: Records) -> None:
    """Number and store alerts for versions that are stored already."""
    if not new:
        return
    leads = reading.of_stories(connection, distinct(new.story).tolist(), leads=True)
    append(connection, counters, new, leads)
    keys = zip(new.document.tolist(), (new.id >> BITS).tolist(), strict=True)
    lasts = dict(zip(keys, new.id.tolist(), strict=True))
    dialects.append(connection, schema.late_alerts, ((seq, at) for (seq, _), at in lasts.items()))
    _count(connection, _VERSION.values(alerts=d.alerts + _COUNT), new.document)
    more_leads = _VERSION.values(fresh_alerts=d.fresh_alerts + _COUNT)
    _count(connection, more_leads, new.document[new.leads_profile])


def store(connection: Connection, last: int, end: int, new: Records) -> None:
    """Extend the log from the id `last` to `end`, with records whose ids ascend."""
    open_block = (last + 1) >> BITS
    before, after = Postings(connection, last), Postings(connection, end)
    first = before.tail if after.tail > before.tail else open_block
    unindexed = Records.concat([blocks.read(connection, range(first, open_block + 1)), new])
    skipped = np.searchsorted(unindexed.id, open_block << BITS)
    blocks.write(connection, [open_block], Records(unindexed.rows[skipped:]))
    if after.tail > before.tail:
        after.take_over(before, unindexed)
        # Whatever this transaction reads from now on must see the index in its new shape.
        connection.execute(schema.counters.update().values(alerts=end))
    owned = dialects.among(connection, schema.owners.c.id, distinct(new.owner).tolist())
    connection.execute(schema.owners.update().where(owned).values(last_alert=end))


def update(connection: Connection, changed: Records) -> None:
    """Write back records, in order of id, whose flags have changed."""
    for numbers, stored, chosen in _affected(connection, changed.id):
        stored.rows[chosen] = changed.rows[np.searchsorted(changed.id, stored.id[chosen])]
        blocks.write(connection, numbers, stored)


def remove(connection: Connection, ids: Ints) -> None:
    """Delete these alerts. Call `mark_leads` afterwards for the stories that they led."""
    postings = Postings(connection, read_counters(connection).alerts)
    for numbers, stored, chosen in _affected(connection, ids):
        left = stored.where(~chosen)
        blocks.write(connection, numbers, left)
        postings.remove(stored.where(chosen), left)


def mark_leads(connection: Connection, stories: Iterable[int], owner: int | None = None) -> None:
    """Let the next alerts in these stories take the place of leads that are gone."""
    found = reading.of_stories(connection, stories, owner)
    led_profile, led_owner = found.leads_profile.copy(), found.leads_owner.copy()
    _link(Records.of(), found)
    promoted = found.leads_profile & ~led_profile
    update(connection, found.where(promoted | (found.leads_owner & ~led_owner)))
    gained = found.leads_profile & np.isin(found.document, found.document[promoted])
    recount = _VERSION.where(d.fresh_alerts < _COUNT).values(fresh_alerts=_COUNT)
    _count(connection, recount, found.document[gained])


def _link(leads: Records, new: Records) -> Ints:
    """Flag the leads among `new`. Return for the others the version with their profile's lead."""
    places = len(leads) + np.arange(len(new))
    stories = np.concatenate([leads.story, new.story]) << 32

    def firsts(field: str) -> Ints:
        keys = stories | np.concatenate([leads.rows[field], new.rows[field]])
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        return np.asarray(first[inverse[places]])

    of_profile = firsts("profile")
    new.leads_profile[:], new.leads_owner[:] = of_profile == places, firsts("owner") == places
    versions = np.concatenate([leads.document, new.document])
    return np.where(new.leads_profile, 0, versions[of_profile])


def _affected(connection: Connection, ids: Ints) -> Iterator[tuple[list[int], Records, Flags]]:
    """Yield the blocks with these ids, in parts: numbers, records, and which have the ids."""
    numbers = distinct(ids >> BITS).tolist()
    for start in range(0, len(numbers), reading.MOST_BLOCKS):
        part = numbers[start : start + reading.MOST_BLOCKS]
        stored = blocks.read(connection, part)
        yield part, stored, np.isin(stored.id, ids)


def _count(connection: Connection, update: Update, seqs: Ints) -> None:
    """Run an update for each version, with the number of times that it is among `seqs`."""
    if rows := [{"version": seq, "count": n} for seq, n in Counter(seqs.tolist()).items()]:
        connection.execute(update, rows)
