"""Alerts in blocks of 64 consecutive ids, a row each.

Most bytes of a record are the same throughout a block. So a block keeps its first record whole,
and of the others only the byte positions that vary: about 15 bytes an alert.
"""

from collections.abc import Iterable

import numpy as np
from sqlalchemy import Connection, delete, select

from filter_service.db.alert_log.records import LAYOUT, Records
from filter_service.db.dialects import among, append, tuples
from filter_service.db.schema import alert_blocks
from filter_service.engine.vectors import Ints

BITS = 6
SIZE = 1 << BITS
"""An alert is in the block `id >> BITS`, at the slot `id % SIZE`."""

_WIDTH = LAYOUT.itemsize
_HEADER = np.dtype(
    [("filled", "u1", SIZE // 8), ("varying", "u1", _WIDTH // 8), ("first", "u1", _WIDTH)]
)
"""A bit for each slot, a bit for each byte position, and the first record."""

c = alert_blocks.c


def distinct(values: Ints) -> Ints:
    """As `np.unique`, which hashes, and is many times slower on values that are nearly sorted."""
    values = np.sort(values)
    return values.compress(np.diff(values, prepend=-1) != 0)


def read(connection: Connection, numbers: Iterable[int]) -> Records:
    """Return all the alerts of these blocks, in order of id."""
    if not (numbers := list(numbers)):
        return Records.of()
    query = select(alert_blocks).where(among(connection, c.number, numbers)).order_by(c.number)
    found, headers, planes = list(zip(*tuples(connection, query), strict=True)) or [(), (), ()]
    header = np.frombuffer(b"".join(headers), _HEADER)
    slots = np.repeat(header["first"][:, None], SIZE, axis=1)
    varying = np.unpackbits(header["varying"], axis=1).view(np.bool_)
    slots.transpose(0, 2, 1)[varying] = np.frombuffer(b"".join(planes), np.uint8).reshape(-1, SIZE)
    records = Records(slots.reshape(-1).view(LAYOUT))
    records.id[:] = (np.array(found, np.int64)[:, None] << BITS | np.arange(SIZE)).ravel()
    filled = np.unpackbits(header["filled"]).view(np.bool_)
    return records if filled.all() else records.where(filled)


def write(connection: Connection, replaced: Iterable[int], records: Records) -> None:
    """Delete the blocks `replaced`, and store these records, which are in order of id."""
    connection.execute(delete(alert_blocks).where(among(connection, c.number, replaced)))
    if not records:
        return
    starts = np.diff(records.id >> BITS, prepend=-1) != 0
    firsts = np.flatnonzero(starts)
    # An empty slot repeats the block's first record, so that it adds no variety.
    sources = np.repeat(firsts[:, None], SIZE, axis=1)
    filled = np.zeros(sources.shape, np.bool_)
    places = np.cumsum(starts) - 1, records.id % SIZE
    sources[places], filled[places] = np.arange(len(records)), True
    padded = records.take(sources.ravel())
    padded.id[:] = 0

    slots = padded.rows.view(np.uint8).reshape(-1, SIZE, _WIDTH)
    words = slots.view(np.uint64)
    varying = np.bitwise_or.reduce(words ^ words[:, :1], axis=1).view(np.uint8) != 0
    header = np.hstack([np.packbits(filled, axis=1), np.packbits(varying, axis=1), slots[:, 0]])
    planes = slots.transpose(0, 2, 1)[varying].tobytes()
    numbers, ends = records.id[firsts] >> BITS, SIZE * np.cumsum(varying.sum(axis=1))
    rows = zip(numbers.tolist(), map(bytes, header), split(planes, ends), strict=True)
    append(connection, alert_blocks, rows)


def count(connection: Connection) -> int:
    """Return the number of stored alerts."""
    headers = connection.scalars(select(c.header).execution_options(yield_per=10_000))
    filled = (np.frombuffer(b"".join(part), _HEADER)["filled"] for part in headers.partitions())
    return sum(int(np.bitwise_count(bits).sum()) for bits in filled)


def split(joined: bytes, ends: Ints) -> list[bytes]:
    bounds = ends.tolist()
    return [joined[start:end] for start, end in zip([0, *bounds], bounds, strict=False)]
