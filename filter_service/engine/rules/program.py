"""The layout of a rule's program. It is stored, so it must not change.

A stored program is a line that lists what it needs from documents, then int64 code. Word 0 is the
address of the first test, and word 1 is left for the profile's number. Each test follows as

    header (operation, number of keys on the left and right, address if it holds, address if not)
    keys, a df_hint for each key, then a distance for NEAR or two float64 bounds for RANGE

Tests only jump to lower addresses, and the addresses 0 and 1 reject and accept. It is a branching
program: AND, OR and NOT leave no instruction, and a run needs no stack.
"""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

REJECT, ACCEPT = 0, 1
PHRASE, NEAR, RANGE = 0, 1, 2  # also the number of words that end the instruction
LONGEST = 65_000
ALWAYS = 0
"""A key that every document has, for the rules that need no word."""

_FIELDS = [("operation", "i2"), ("left", "i1"), ("right", "i1"), ("yes", "u2"), ("no", "u2")]
HEADER = np.dtype((np.record, _FIELDS))
Headers = NDArray[Any]
"""Code viewed as HEADER, which means something at the address of a test."""


def header(operation: int, left: int, right: int, yes: int, no: int) -> int:
    return int.from_bytes(
        struct.pack("<hbbHH", operation, left, right, yes, no), "little", signed=True
    )


def df_hint(term: int, share: float) -> int:
    """For estimating a key's df: a term whose df to take, and a share of all documents to add."""
    return term & 0xFFFFFFFF | int(share * 1e6) << 32
