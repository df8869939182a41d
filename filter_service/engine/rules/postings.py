"""The index of the rules that must find their own documents.

A rule is posted under its anchors: rare keys, of which every match has one. A posting also carries
16 bits of two more keys that every match has, so most programs are passed over without being read.
"""

from typing import NamedTuple

import numpy as np

from filter_service.engine.jit import kernel
from filter_service.engine.rules.program import ACCEPT, ALWAYS, HEADER, LONGEST, REJECT, Headers
from filter_service.engine.statistics import Counters, Statistics
from filter_service.engine.vectors import Doubles, Ints, offsets_of


class Postings(NamedTuple):
    keys: Ints
    """Ascending."""
    entries: Ints
    """`start of the program << 32 | guard << 16 | guard`"""
    directory: Ints
    """The first posting for each value of `key >> shift`."""
    shift: int


def postings_of(keys: Ints, entries: Ints) -> Postings:
    bits = len(keys).bit_length() + 1
    buckets = (keys >> (64 - bits)) + (1 << (bits - 1))
    return Postings(keys, entries, offsets_of(np.bincount(buckets, minlength=1 << bits)), 64 - bits)


def extended(postings: Postings, keys: Ints, entries: Ints) -> Postings:
    order = np.argsort(keys)
    places = np.searchsorted(postings.keys, keys[order], side="right")
    return postings_of(
        np.insert(postings.keys, places, keys[order]),
        np.insert(postings.entries, places, entries[order]),
    )


def anchored(code: Ints, starts: Ints, statistics: Statistics) -> tuple[Ints, Ints]:
    """The keys and entries that post these programs."""
    return _anchored(code, code.view(HEADER), starts, statistics.counters, statistics.documents)


@kernel
def _anchored(
    code: Ints, headers: Headers, starts: Ints, counters: Counters, documents: int
) -> tuple[Ints, Ints]:
    """A document gets from a test to ACCEPT by failing it, or else has the test's keys and
    whatever lies beyond: cost(test) = cost(no) + min(df of the rarest key, cost(yes)).
    """
    df, cost = np.empty(LONGEST + 1000), np.empty(LONGEST + 1)
    tests, anchor = np.empty(LONGEST, np.int64), np.empty(LONGEST + 1, np.int64)
    reached = np.zeros(LONGEST + 1, np.bool_)
    keys, entries = np.empty(len(code) // 2, np.int64), np.empty(len(code) // 2, np.int64)
    cost[REJECT], cost[ACCEPT] = 0, np.inf
    count = 0
    for start in starts:
        address, size, first = 2, 0, code[start]
        while address <= first:
            test = headers[start + address]
            width, least = test.left + test.right, cost[test.yes]
            anchor[address] = 0
            for at in range(address + 1, address + 1 + width):
                hint = code[start + at + width]
                guess = (documents + 100) * (hint >> 32) / 1e6
                df[at] = counters[hint & (len(counters) - 1)] + guess
                if df[at] < least:
                    least, anchor[address] = df[at], at
            cost[address], tests[size] = cost[test.no] + least, address
            address += 1 + 2 * width + test.operation
            size += 1
        if cost[first] == np.inf:
            keys[count], entries[count] = ALWAYS, start << 32
            count += 1
            continue
        required = _required(code[start:], headers[start:], tests[:size], df)
        reached[first] = True
        for address in tests[:size][::-1]:
            if not reached[address]:
                continue
            test = headers[start + address]
            reached[address], reached[test.no] = False, True
            if anchor[address]:
                keys[count] = code[start + anchor[address]]
                entries[count] = start << 32 | _guards(required, keys[count])
                count += 1
            else:
                reached[test.yes] = True
    return keys[:count].copy(), entries[:count].copy()


@kernel
def _required(code: Ints, headers: Headers, tests: Ints, df: Doubles) -> tuple[int, int, int]:
    """The three rarest keys of tests that must hold: no jump passes them, and failure rejects."""
    none = (np.inf, ALWAYS)
    first = second = third = none
    farthest = tests[-1]
    for address in tests[::-1]:
        test = headers[address]
        if farthest == address and test.no == REJECT:
            for at in range(address + 1, address + 1 + test.left + test.right):
                key = (df[at], code[at])
                if key < first:
                    first, second, third = key, first, second
                elif key < second:
                    second, third = key, second
                elif key < third:
                    third = key
        for target in (test.yes, test.no):
            if target != REJECT:
                farthest = min(farthest, target)
    return first[1], second[1], third[1]


@kernel
def _guards(required: tuple[int, int, int], anchor: int) -> int:
    first, second, third = required
    if first == anchor:
        first = third
    elif second == anchor:
        second = third
    return (first >> 1 & 0xFFFF) << 16 | second >> 1 & 0xFFFF
