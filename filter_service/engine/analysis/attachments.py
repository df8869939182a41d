"""Files that are encoded within a text, as in mail and in Markdown. Nobody reads them as words.

Their hundreds of rare "terms" would outweigh the message, and some spell names such as AI or C#.
"""

import re

from xxhash import xxh3_64_hexdigest

_QUOTED = r"\n[>|: ]*+"
_FULL = rf"{_QUOTED}(?:[A-Za-z0-9+/]{{60,}}+|M[ -`]{{60}}[ -z]?)\r?(?![^\n])"
_LAST = rf"{_QUOTED}(?:[A-Za-z0-9+/]++=++|[ -`]++(?=\s++`?\s*+end\b))"
"""A line of base64 or of uuencode."""
_LINES = re.compile(f"{_FULL}(?:{_FULL}){{3,}}+(?:{_LAST})?")
_DATA_URL = re.compile(r";base64,[A-Za-z0-9+/]{100,}+")


def without_attachments(text: str) -> str:
    """Each gives way to its hash, so that texts with different files are still told apart."""
    return _DATA_URL.sub(_stand_in, _LINES.sub(_unless_a_list, text))


def _unless_a_list(block: re.Match[str]) -> str:
    """Hashes and sequences lack the two signs of base64, and paths differ in length."""
    lengths = set(map(len, block[0].split("\n")[1:-1]))
    is_encoded = len(lengths) == 1 and ("+" in block[0] or "/" in block[0])
    return _stand_in(block) if is_encoded else block[0]


def _stand_in(encoded: re.Match[str]) -> str:
    return f" {xxh3_64_hexdigest(encoded[0].encode())}"
