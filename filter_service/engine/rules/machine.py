"""The kernel that runs rule programs on a batch of documents."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.jit import kernel
from filter_service.engine.rules.postings import Postings
from filter_service.engine.rules.program import ACCEPT, ALWAYS, NEAR, PHRASE, Headers
from filter_service.engine.vectors import Doubles, Flags, Ints

Links = NDArray[np.int32]

_GAP = 10_000  # positions between two texts of a document: no phrase or NEAR reaches across


class Batch(NamedTuple):
    """Documents as keys. A document has texts, which have keys, and facts, which have values."""

    text_offsets: Ints
    salts: Ints
    key_offsets: Ints
    keys: Ints
    fact_offsets: Ints
    fact_keys: Ints
    fact_values: Doubles


@kernel
def run(
    code: Ints, headers: Headers, postings: Postings, batch: Batch, asked_offsets: Ints, asked: Ints
) -> tuple[Flags, Ints]:
    """Whether each program that a document is asked about holds, and what the postings find.

    A find is `document << 32 | profile`, and may be repeated.
    """
    holds = np.zeros(len(asked), np.bool_)
    found, count = np.empty(1024, np.int64), 0
    present = np.zeros(1 << 16, np.bool_)
    for document in range(len(asked_offsets) - 1):
        keys, values = _entries(batch, document)
        table, later = _chains(keys)
        for pair in range(asked_offsets[document], asked_offsets[document + 1]):
            holds[pair] = _holds(code, headers, asked[pair], keys, values, table, later)
        for start in _candidates(postings, keys, later, present):
            if _holds(code, headers, start, keys, values, table, later):
                if count == len(found):
                    found = np.concatenate((found, found))
                found[count] = document << 32 | code[start + 1]
                count += 1
    return holds, found[:count]


@kernel
def _entries(batch: Batch, document: int) -> tuple[Ints, Doubles]:
    """A document's keys, each with a fact's value or a word's position. Entry 0 stands for none."""
    first, last = batch.text_offsets[document], batch.text_offsets[document + 1]
    facts = range(batch.fact_offsets[document], batch.fact_offsets[document + 1])
    size = 2 + len(facts) + batch.key_offsets[last] - batch.key_offsets[first]
    keys, values = np.empty(size, np.int64), np.zeros(size)
    keys[0], keys[1] = 1, ALWAYS
    entry, position = 2, 0
    for fact in facts:
        keys[entry], values[entry] = batch.fact_keys[fact], batch.fact_values[fact]
        entry += 1
    for text in range(first, last):
        position += _GAP
        for key in batch.keys[batch.key_offsets[text] : batch.key_offsets[text + 1]]:
            position += key & 1
            keys[entry], values[entry] = key & ~1 ^ batch.salts[text], position
            entry += 1
    return keys, values


@kernel
def _chains(keys: Ints) -> tuple[Links, Links]:
    """A hash table of each key's first entry, and for each entry the next with the same key."""
    size = 1024
    while size < 2 * len(keys) or (size < 16 * len(keys) and size < 1 << 13):
        size *= 2
    table, later = np.zeros(size, np.int32), np.zeros(len(keys), np.int32)
    for entry in range(len(keys) - 1, 0, -1):
        slot = _slot(table, keys, keys[entry])
        later[entry], table[slot] = table[slot], entry
    return table, later


@kernel
def _slot(table: Links, keys: Ints, key: int) -> int:
    slot = key >> 1 & (len(table) - 1)
    while table[slot] != 0 and keys[table[slot]] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _candidates(postings: Postings, keys: Ints, later: Links, present: Flags) -> Ints:
    """The programs posted under the document's keys whose guards it may have too."""
    lows, highs = np.zeros(len(keys), np.int64), np.zeros(len(keys), np.int64)
    directory, entries, posted = postings.directory, postings.entries, postings.keys
    total = 0
    for entry in range(1, len(keys)):
        if later[entry] == 0:
            present[keys[entry] >> 1 & 0xFFFF] = True
            bucket = (keys[entry] >> postings.shift) + len(directory) // 2
            lows[entry], highs[entry] = directory[bucket], directory[bucket + 1]
            total += highs[entry] - lows[entry]
    starts, count = np.empty(total, np.int64), 0
    for entry in range(len(keys)):
        for posting in range(lows[entry], highs[entry]):
            guarded = present[entries[posting] & 0xFFFF] & present[entries[posting] >> 16 & 0xFFFF]
            if guarded and posted[posting] == keys[entry]:
                starts[count] = entries[posting] >> 32
                count += 1
    for key in keys:
        present[key >> 1 & 0xFFFF] = False
    return starts[:count]


@kernel
def _holds(
    code: Ints,
    headers: Headers,
    start: int,
    keys: Ints,
    values: Doubles,
    table: Links,
    later: Links,
) -> bool:
    address = code[start]
    while address > ACCEPT:
        at = start + address + 1
        test = headers[at - 1]
        operation, left, right = test.operation, int(test.left), int(test.right)
        entry = table[_slot(table, keys, code[at])]
        if entry == 0 or (operation == PHRASE and left == 1):
            passed = entry != 0
        elif operation == PHRASE:
            passed = _next_phrase(code, at, left, entry, keys, values, later) != 0
        elif operation == NEAR:
            other = table[_slot(table, keys, code[at + left])]
            a, b, distance = (
                (at, left, entry),
                (at + left, right, other),
                code[at + 2 * (left + right)],
            )
            passed = _precedes(code, a, b, distance, keys, values, later)
            passed = passed or _precedes(code, b, a, distance, keys, values, later)
        else:
            low, high = (
                np.int64(code[at + 2]).view(np.float64),
                np.int64(code[at + 3]).view(np.float64),
            )
            while entry != 0 and not low <= values[entry] <= high:
                entry = later[entry]
            passed = entry != 0
        address = test.yes if passed else test.no
    return bool(address == ACCEPT)


@kernel
def _next_phrase(
    code: Ints, at: int, length: int, entry: int, keys: Ints, values: Doubles, later: Links
) -> int:
    """The first entry along a chain at which the phrase `code[at : at + length]` starts, or 0."""
    while entry != 0:
        matched, scan = 1, entry + 1
        while matched < length and scan < len(keys) and values[scan] <= values[entry] + matched:
            matched += values[scan] == values[entry] + matched and keys[scan] == code[at + matched]
            scan += 1
        if matched == length:
            break
        entry = later[entry]
    return entry


@kernel
def _precedes(
    code: Ints,
    first: tuple[int, int, int],
    second: tuple[int, int, int],
    distance: int,
    keys: Ints,
    values: Doubles,
    later: Links,
) -> bool:
    """Whether the second phrase (address, length, chain) starts within reach of the first's end."""
    a = _next_phrase(code, first[0], first[1], first[2], keys, values, later)
    b = _next_phrase(code, second[0], second[1], second[2], keys, values, later)
    while a != 0 and b != 0:
        gap = values[b] - (values[a] + first[1] - 1)
        if gap < 1:
            b = _next_phrase(code, second[0], second[1], later[b], keys, values, later)
        elif gap > distance:
            a = _next_phrase(code, first[0], first[1], later[a], keys, values, later)
        else:
            return True
    return False
