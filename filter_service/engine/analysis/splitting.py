"""Splits UTF-8 text into chunks, which the tokenizer reads alone as it would in their place.

A chunk ends at a space, and at punctuation that cannot be part of a word, so an address or a path
falls into plain words. It runs on over a line break after a hyphen. Where in doubt there is no
split, since a chunk too long costs only time.
"""

from string import ascii_letters, digits

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.jit import kernel
from filter_service.engine.vectors import Flags, Ints

Bytes = NDArray[np.uint8]

_SPACE, _MARK, _DIGIT, _LETTER, _WIDE = range(5)
_KINDS = np.full(256, _WIDE, np.uint8)
"""By byte. A mark is ASCII punctuation, and a wide byte is part of any character beyond ASCII."""
_KINDS[:33], _KINDS[33:128] = _SPACE, _MARK
_KINDS[list(digits.encode())], _KINDS[list(ascii_letters.encode())] = _DIGIT, _LETTER


def _among(characters: str) -> Flags:
    """By byte, whether one of the characters ends with it."""
    return np.isin(np.arange(256), [each.encode()[-1] for each in characters])


_OPENING, _BEFORE_DOT_NAME = _among('([<"'), _among("/,-([<\"'")
_HYPHEN, _APOSTROPHE, _SIGN = _among("-\u2010\u00ad"), _among("'`"), _among("+#")
_BEFORE_APOSTROPHE, _AFTER_APOSTROPHE = _among("oO"), _among("sStT")
_ACCENT, _BRACE = _among("`'^\"~"), _among("{}")
_AMPERSAND, _BACKSLASH, _COMMA, _DASH, _DOT, _PLUS = b"&\\,-.+"
_TEX_LENGTH = 7
"""The most bytes from the backslash of a TeX accent to its end."""


@kernel
def split(data: Bytes, offsets: Ints, salts: Ints) -> tuple[Ints, Ints, Ints]:
    """The chunks' offsets by text, and each chunk's hash and its start and end in `data`.

    Each text ends with a space, and two more follow the last.
    """
    text_offsets = np.zeros(len(offsets), np.int64)
    hashes, spans = np.empty(len(data) // 2, np.int64), np.empty((len(data) // 2, 2), np.int64)
    count = tex_end = 0
    for text in range(len(salts)):
        start = at = offsets[text]
        while at < offsets[text + 1]:
            while _KINDS[data[np.uint64(at)]] > _MARK:
                at += 1
            if _KINDS[data[at]] == _MARK:
                if data[at] == _BACKSLASH and _may_be_tex(data, at):
                    tex_end = at + _TEX_LENGTH
                if at < tex_end or not _separates(data, at):
                    at += 1
                    continue
            elif at > start and _HYPHEN[data[at - 1]] and data[at - 2] != _DASH:
                after = _next_line(data, at, offsets[text + 1] - 1)
                if after > at:
                    at = after
                    continue
            end = at
            while end > max(start, tex_end) and _is_idle(data[end - 1]):
                end -= 1
            while start < end and _OPENING[data[start]]:
                start += 1
            if start < end:
                hashes[count] = _hash(data, start, end, salts[text])
                spans[count, 0], spans[count, 1] = start, end
                count += 1
            start = at = at + 1
        text_offsets[text + 1] = count
    return text_offsets, hashes[:count], spans[:count]


@kernel
def _separates(data: Bytes, at: int) -> bool:
    """Whether a mark stands before a word, and means no more to the tokenizer than a space."""
    before, mark, after = data[at - 1], data[at], data[at + 1]
    left, right = _KINDS[before], _KINDS[after]
    if right != _DIGIT and right != _LETTER:
        return False
    if _APOSTROPHE[mark]:  # O'Dwyer, won't
        return not (_BEFORE_APOSTROPHE[before] or _AFTER_APOSTROPHE[after])
    if _SIGN[mark]:  # C++11
        return bool(before != _PLUS and left != _WIDE)
    if mark == _AMPERSAND:  # AT&T
        return bool(right == _DIGIT or left < _LETTER)
    if right == _DIGIT and mark in (_DOT, _COMMA):  # 3.5
        return bool(left != _DIGIT and left != _WIDE)
    if mark == _DOT and left == _LETTER:  # U.S.
        return bool(_DIGIT <= _KINDS[data[at + 2]] <= _LETTER)
    if mark == _DOT:  # .NET
        return bool(left == _DIGIT or (left == _MARK and not _BEFORE_DOT_NAME[before]))
    return True


@kernel
def _is_idle(last: np.uint8) -> bool:
    """Whether this byte at the end of a chunk is no part of a word."""
    return bool(_KINDS[last] == _MARK and not _SIGN[last])


@kernel
def _may_be_tex(data: Bytes, at: int) -> bool:
    """Whether a backslash is followed by an accent, or soon by a brace."""
    return bool(_ACCENT[data[at + 1]] or _BRACE[data[at + 2]] or _BRACE[data[at + 3]])


@kernel
def _next_line(data: Bytes, position: int, last: int) -> int:
    """The end of the white space at a position, if it has a line break. Else the position."""
    end, broken = position, False
    while end < last and data[end] <= 32:
        broken |= data[end] == 10
        end += 1
    return end if broken else position


@kernel
def _hash(data: Bytes, start: int, end: int, salt: int) -> int:
    key = salt
    for position in range(np.uint64(start), np.uint64(end)):
        key = (key ^ data[position]) * 0x2545F4914F6CDD1D
        key ^= (key >> 32) & 0xFFFFFFFF
    return key
