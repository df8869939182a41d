"""Rule programs, and the kernels that read them.

A stored program is a line that lists what it needs from documents, then int64 code. Word 0 is the
address of the first test, and word 1 is left for the profile's number. Each test follows as

    header (operation, number of keys on the left and right, address if it holds, address if not)
    keys, a rarity for each key, then a distance for NEAR or two float64 bounds for RANGE

Tests only jump to lower addresses, and the addresses 0 and 1 reject and accept. So AND, OR and NOT
leave no instruction, and a run needs no stack.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.jit import kernel
from filter_service.engine.statistics import Counters
from filter_service.engine.vectors import Doubles, Flags, Ints

Links = NDArray[np.int32]

REJECT, ACCEPT = 0, 1
PHRASE, NEAR, RANGE = 0, 1, 2  # also the number of words that end the instruction
LONGEST = 100_000
ALWAYS = 0
"""A key that every document has, for the rules that need no word."""

_GAP = 10_000  # positions between two texts of a document: no phrase or NEAR reaches across


def header(operation: int, left: int, right: int, yes: int, no: int) -> int:
    return operation | left << 2 | right << 10 | yes << 18 | no << 38


def rarity(term: int, share: float) -> int:
    """A term whose df tells how common a key is, and a guess at the share of documents to add."""
    return term & 0xFFFFFFFF | int(share * 1e6) << 32


class Batch(NamedTuple):
    """Documents as keys. A document has texts, which have keys, and facts, which have values."""

    text_offsets: Ints
    salts: Ints
    key_offsets: Ints
    keys: Ints
    fact_offsets: Ints
    fact_keys: Ints
    fact_values: Doubles


class Postings(NamedTuple):
    """Programs by ascending key. The directory gives the first entry for a key's top bits."""

    keys: Ints
    starts: Ints
    directory: Ints
    shift: int


@kernel
def _decode(word: int) -> tuple[int, int, int, int, int]:
    return word & 3, word >> 2 & 255, word >> 10 & 255, word >> 18 & 0xFFFFF, word >> 38


@kernel
def anchors(code: Ints, starts: Ints, counters: Counters, documents: int) -> tuple[Ints, Ints]:
    """For each program, rare keys of which every match has one: the keys, and their programs.

    A document gets from a test to ACCEPT by failing it, or by passing it, which takes the test's
    rarest key and something beyond: cost(test) = cost(no) + min(cost of the key, cost(yes)).
    """
    cost, rarest = np.empty(LONGEST + 1), np.empty(LONGEST + 1, np.int64)
    reached = np.zeros(LONGEST + 1, np.bool_)
    keys, owners = np.empty(len(code), np.int64), np.empty(len(code), np.int64)
    cost[REJECT], cost[ACCEPT] = 0, np.inf
    count = 0
    for start in starts:
        address, entry = 2, code[start]
        while address <= entry:
            operation, left, right, yes, no = _decode(code[start + address])
            least, rarest[address] = cost[yes], 0
            for at in range(start + address + 1, start + address + 1 + left + right):
                hint = code[at + left + right]
                df = counters[hint & (len(counters) - 1)] + (documents + 100) * (hint >> 32) / 1e6
                if df < least:
                    least, rarest[address] = df, at
            cost[address] = cost[no] + least
            address += 1 + 2 * (left + right) + operation
        if cost[entry] == np.inf:
            keys[count], owners[count] = ALWAYS, start
            count += 1
            continue
        reached[entry] = True
        for address in range(entry, ACCEPT, -1):
            if reached[address]:
                _, _, _, yes, no = _decode(code[start + address])
                reached[address], reached[no] = False, True
                if rarest[address]:
                    keys[count], owners[count] = code[rarest[address]], start
                    count += 1
                else:
                    reached[yes] = True
    return keys[:count], owners[:count]


@kernel
def run(
    code: Ints, postings: Postings, batch: Batch, asked_offsets: Ints, asked: Ints
) -> tuple[Flags, Ints]:
    """Whether each program that a document is asked about holds, and what the postings find.

    A find is `document << 32 | profile`, and may be repeated.
    """
    holds = np.zeros(len(asked), np.bool_)
    found, count = np.empty(1024, np.int64), 0
    for document in range(len(asked_offsets) - 1):
        keys, values = _entries(batch, document)
        table, later = _chains(keys)
        for pair in range(asked_offsets[document], asked_offsets[document + 1]):
            holds[pair] = _holds(code, asked[pair], keys, values, table, later)
        for start in _candidates(postings, keys, later):
            if _holds(code, start, keys, values, table, later):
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
def _candidates(postings: Postings, keys: Ints, later: Links) -> Ints:
    lows, highs = np.zeros(len(keys), np.int64), np.zeros(len(keys), np.int64)
    total = 0
    for entry in range(1, len(keys) if len(postings.keys) else 0):
        if later[entry] == 0:
            bucket = (keys[entry] >> postings.shift) + len(postings.directory) // 2
            lows[entry], highs[entry] = postings.directory[bucket], postings.directory[bucket + 1]
            total += highs[entry] - lows[entry]
    starts, count = np.empty(total, np.int64), 0
    for entry in range(len(keys)):
        for posting in range(lows[entry], highs[entry]):
            starts[count] = postings.starts[posting]
            count += postings.keys[posting] == keys[entry]
    return starts[:count]


@kernel
def _holds(code: Ints, start: int, keys: Ints, values: Doubles, table: Links, later: Links) -> bool:
    address = code[start]
    while address > ACCEPT:
        at = start + address + 1
        operation, left, right, yes, no = _decode(code[at - 1])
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
        address = yes if passed else no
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
