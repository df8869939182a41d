"""Alerts in blocks of 64 consecutive ids, a row each.

Most bytes of a record are the same throughout a block. So a block keeps its first record whole,
and of the others only the byte positions that vary: about 12 bytes an alert.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, delete, select

from filter_service.db.alert_log.records import LAYOUT, Records
from filter_service.db.dialects import among, append, tuples
from filter_service.db.schema import alert_blocks
from filter_service.engine.planes import varying_planes
from filter_service.engine.vectors import Ints, offsets_of, split_bytes

BITS = 6
SIZE = 1 << BITS
"""An alert is in the block `id >> BITS`, at the slot `id % SIZE`."""

_WIDTH = LAYOUT.itemsize
_HEADER = np.dtype(
    [("filled", "u1", SIZE // 8), ("varying", "u1", _WIDTH // 8), ("first", "u1", _WIDTH)]
)
"""A bit for each slot, a bit for each byte position, and the first record."""
_OFFSETS = {name: offset for name, (_, offset, *_) in (LAYOUT.fields or {}).items()}
_CONSTANT_PLANES = np.repeat(np.arange(256, dtype=np.uint8), SIZE).tobytes()

c = alert_blocks.c
_ALL = select(alert_blocks).order_by(c.number)


def distinct(values: Ints) -> Ints:
    """As `np.unique`, which hashes, and is many times slower on values that are nearly sorted."""
    values = np.sort(values)
    return values.compress(np.diff(values, prepend=-1) != 0)


def read(
    connection: Connection, numbers: Iterable[int], field: str = "", values: Ints | None = None
) -> Records:
    """Return the alerts of these blocks in order of id, or only those with one of the `values`.

    Only the chosen alerts are unpacked.
    """
    if not (numbers := list(numbers)):
        return Records.of()
    found, header, varying, table, sources = _load(connection, numbers)
    ids = np.array(found, np.int64)[:, None] << BITS | np.arange(SIZE)
    chosen = np.unpackbits(header["filled"], axis=1).view(np.bool_)
    if values is not None:
        chosen &= np.isin(ids if field == "id" else _column(table, sources, field), values)
    places = np.flatnonzero(chosen)
    block, slot = places >> BITS, places % SIZE
    unpacked = header["first"].take(block, axis=0)
    for byte in np.flatnonzero(varying.any(axis=0)).tolist():
        unpacked[:, byte] = table.take((sources[:, byte] << BITS).take(block) + slot)
    records = Records(unpacked.reshape(-1).view(LAYOUT))
    records.id[:] = ids.take(places)
    return records


def columns(connection: Connection, numbers: list[int], *fields: str) -> list[NDArray[Any]]:
    """Return only some fields of these blocks' alerts, which is far quicker than whole records."""
    _, header, _, table, sources = _load(connection, numbers)
    filled = np.unpackbits(header["filled"], axis=1).view(np.bool_)
    found = [_column(table, sources, field) for field in fields]
    return [column.ravel() if filled.all() else column[filled] for column in found]


def _load(connection: Connection, numbers: list[int]) -> tuple[Any, ...]:
    """The blocks' numbers, headers and varying positions, and where in a table each position is."""
    rows = tuples(connection, _ALL.where(among(connection, c.number, numbers)))
    found, headers, planes = zip(*rows, strict=True) if rows else ((), (), ())
    header = np.frombuffer(b"".join(headers), _HEADER)
    varying = np.unpackbits(header["varying"], axis=1).view(np.bool_)
    # Each byte position of each block is a row of this table: a constant one, or its own.
    table = np.frombuffer(b"".join([_CONSTANT_PLANES, *planes]), np.uint8).reshape(-1, SIZE)
    sources = header["first"].astype(np.int32)
    sources[varying] = np.arange(256, len(table))
    return found, header, varying, table, sources


def _column(table: NDArray[np.uint8], sources: NDArray[np.int32], field: str) -> NDArray[Any]:
    """A field by block and slot."""
    kind, offset = LAYOUT[field], _OFFSETS[field]
    own = sources[:, offset : offset + kind.itemsize]
    # A constant position's row in the table is its value.
    column = np.repeat(own.astype(np.uint8, order="C").view(kind), SIZE, axis=1)
    as_bytes = column.view(np.uint8).reshape(len(own), SIZE, kind.itemsize)
    for byte in np.flatnonzero((own > 255).any(axis=0)).tolist():
        as_bytes[..., byte] = table.take(own[:, byte], axis=0)
    return column


def write(connection: Connection, replaced: Iterable[int], records: Records) -> None:
    """Delete the blocks `replaced`, and store these records, which are in order of id."""
    connection.execute(delete(alert_blocks).where(among(connection, c.number, replaced)))
    if records:
        append(connection, alert_blocks, _pack(records))


def _pack(records: Records) -> Iterable[tuple[int, bytes, bytes]]:
    ids = records.id.copy()
    firsts = np.flatnonzero(np.diff(ids >> BITS, prepend=-1))
    numbers = ids[firsts] >> BITS
    blocks = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(ids)))
    sources = np.full((len(firsts), SIZE), -1)
    sources.reshape(-1)[blocks << BITS | ids & (SIZE - 1)] = np.arange(len(ids))
    filled = sources >= 0
    # An empty slot repeats the block's first record, so that it adds no variety.
    sources = np.maximum(sources, firsts[:, None])
    words = records.rows.view(np.uint64).reshape(len(ids), -1)
    varying, planes = varying_planes(words, sources, 1)  # less the id, which the slot tells

    first = records.take(firsts)
    first.id[:] = 0
    flags = (np.packbits(each, axis=1) for each in (filled, varying))
    header = np.hstack([*flags, first.rows.view(np.uint8).reshape(-1, _WIDTH)])
    packed = split_bytes(planes.tobytes(), SIZE * offsets_of(varying.sum(axis=1)))
    return zip(numbers.tolist(), map(bytes, header), packed, strict=True)


def count(connection: Connection) -> int:
    """Return the number of stored alerts."""
    headers = connection.scalars(select(c.header).execution_options(yield_per=10_000))
    filled = (np.frombuffer(b"".join(part), _HEADER)["filled"] for part in headers.partitions())
    return sum(int(np.bitwise_count(bits).sum()) for bits in filled)
