"""Sketches are stored, so they must stay what this plain reference gives."""

import re
import struct

from hypothesis import given
from hypothesis import strategies as st

from filter_service.engine.dedup import sketch

WORD = re.compile(rb"[a-z0-9\x80-\xff][a-z0-9\x80-\xdf]*")
MIX, WRAP = 0x9E3779B97F4A7C15, 2**64


def reference(text):
    bins, earlier, previous = [0] * 16, 0, 0
    for spelling in WORD.findall(text.encode().lower()):
        word = sum(byte * 257**place for place, byte in enumerate(reversed(spelling))) % WRAP
        shingle = ((earlier * MIX + previous) * MIX + word) * MIX % WRAP
        shingle = (shingle ^ shingle >> 29) * MIX % WRAP
        bins[shingle >> 60] = max(bins[shingle >> 60], shingle >> 28 & 0xFFFFFFFF | 1)
        earlier, previous = previous, word
    return struct.pack("<16I", *bins)


@given(st.lists(st.text("aAzZ09 \n@[`{/:_éЯ地😀") | st.text(), max_size=4))
def test_sketches_are_those_of_the_reference(texts):
    assert sketch(texts) == list(map(reference, texts))
