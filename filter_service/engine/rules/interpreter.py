"""The kernel that runs rule programs, against a positional index of one document at a time."""

from typing import NamedTuple

import numpy as np

from filter_service.engine.jit import kernel
from filter_service.engine.rules.fields import DocumentKeys
from filter_service.engine.rules.presearcher import Presearcher, candidates
from filter_service.engine.rules.program import ACCEPT, ALWAYS, NEAR, PHRASE, Headers
from filter_service.engine.vectors import Doubles, Flags, Ids, Ints
from filter_service.engine.vocabulary import find_slot

_POSITION_GAP = 10_000
"""Between two texts of a document, so that no phrase or NEAR reaches across."""


class _Document(NamedTuple):
    """An entry for each occurrence of a key, in order of position. Entry 0 stands for none."""

    keys: Ints
    values: Doubles
    """A word's position, or an attribute's number or date."""
    table: Ids
    """Each key's first entry, for `find_slot`."""
    following: Ids
    """The next entry with the same key."""


@kernel
def run(
    code: Ints,
    headers: Headers,
    presearcher: Presearcher,
    batch: DocumentKeys,
    asked_offsets: Ints,
    asked: Ints,
) -> tuple[Flags, Ints]:
    """Whether each program that a document is asked about holds, and the presearched matches.

    Such a match is `document << 32 | profile`, and may be repeated.
    """
    holds = np.zeros(len(asked), np.bool_)
    found = [0 for _ in range(0)]  # empty, but of a type that Numba can tell
    scratch = np.zeros(1 << 16, np.bool_)
    for number in range(len(asked_offsets) - 1):
        document = _indexed(batch, number)
        for pair in range(asked_offsets[number], asked_offsets[number + 1]):
            holds[pair] = _holds(code, headers, asked[pair], document)
        for start in candidates(presearcher, document.keys, document.following, scratch):
            if _holds(code, headers, start, document):
                found.append(number << 32 | code[start + 1])
    return holds, np.array(found, np.int64)


@kernel
def _indexed(batch: DocumentKeys, number: int) -> _Document:
    first, last = batch.text_offsets[number], batch.text_offsets[number + 1]
    attributes = range(batch.attribute_offsets[number], batch.attribute_offsets[number + 1])
    size = 2 + len(attributes) + batch.key_offsets[last] - batch.key_offsets[first]
    keys, values = np.empty(size, np.int64), np.zeros(size)
    keys[0], keys[1] = 1, ALWAYS  # no key is odd
    entry, position = 2, 0
    for at in attributes:
        keys[entry], values[entry] = batch.attribute_keys[at], batch.attribute_values[at]
        entry += 1
    for text in range(first, last):
        position += _POSITION_GAP
        for key in batch.keys[batch.key_offsets[text] : batch.key_offsets[text + 1]]:
            position += key & 1
            keys[entry], values[entry] = key & ~1 ^ batch.salts[text], position
            entry += 1

    # Most look-ups miss, which is quickest in a sparse table, as long as that fits the L1 cache.
    slots = 1024
    while slots < 2 * size or slots < min(16 * size, 1 << 13):
        slots *= 2
    table, following = np.zeros(slots, np.uint32), np.zeros(size, np.uint32)
    for entry in range(size - 1, 0, -1):
        slot = find_slot(table, keys, keys[entry])
        following[entry], table[slot] = table[slot], entry
    return _Document(keys, values, table, following)


@kernel
def _holds(code: Ints, headers: Headers, start: int, document: _Document) -> bool:
    keys, values, table, following = document
    address = code[start]
    while address > ACCEPT:
        at = start + address + 1
        test = headers[at - 1]
        operation, left, right = test.operation, int(test.left), int(test.right)
        entry = table[find_slot(table, keys, code[at])]
        if entry == 0 or (operation == PHRASE and left == 1):
            passed = entry != 0
        elif operation == PHRASE:
            passed = _next_phrase(code, at, left, entry, document) != 0
        elif operation == NEAR:
            other = table[find_slot(table, keys, code[at + left])]
            a, b = (at, left, entry), (at + left, right, other)
            distance = code[at + 2 * (left + right)]
            passed = _precedes(code, a, b, distance, document)
            passed = passed or _precedes(code, b, a, distance, document)
        else:
            low = np.int64(code[at + 2]).view(np.float64)
            high = np.int64(code[at + 3]).view(np.float64)
            while entry != 0 and not low <= values[entry] <= high:
                entry = following[entry]
            passed = entry != 0
        address = test.yes if passed else test.no
    return bool(address == ACCEPT)


@kernel
def _next_phrase(code: Ints, at: int, length: int, entry: int, document: _Document) -> int:
    """The first occurrence from `entry` on that starts the phrase `code[at:][:length]`, or 0."""
    keys, values, _, following = document
    while entry != 0:
        matched, scan = 1, entry + 1
        while matched < length and scan < len(keys) and values[scan] <= values[entry] + matched:
            matched += values[scan] == values[entry] + matched and keys[scan] == code[at + matched]
            scan += 1
        if matched == length:
            break
        entry = following[entry]
    return entry


_Phrase = tuple[int, int, int]
"""The address of its keys, their number, and the first occurrence of the first."""


@kernel
def _precedes(
    code: Ints, first: _Phrase, second: _Phrase, distance: int, document: _Document
) -> bool:
    """Whether the second starts within `distance` of the first's end: a merge of positions."""
    _, positions, _, following = document
    a = _next_phrase(code, first[0], first[1], first[2], document)
    b = _next_phrase(code, second[0], second[1], second[2], document)
    while a != 0 and b != 0:
        gap = positions[b] - (positions[a] + first[1] - 1)
        if gap < 1:
            b = _next_phrase(code, second[0], second[1], following[b], document)
        elif gap > distance:
            a = _next_phrase(code, first[0], first[1], following[a], document)
        else:
            return True
    return False
