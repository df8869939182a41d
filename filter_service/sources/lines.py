"""What the readers of text share: lines of bounded length, and the shape of what they find."""

from collections.abc import Iterator
from typing import TextIO

from filter_service.errors import InputError

MAX_RECORD_CHARACTERS = 32 * 2**20
"""As written in the file, where escapes can make a document three times its size."""
TOO_LONG = f"the record is longer than the limit of {MAX_RECORD_CHARACTERS >> 20} MB"

Found = tuple[int, int, object]
"""A record's line (0 for a whole file), its length, and the record or an InputError."""


def lines(text: TextIO) -> Iterator[str | None]:
    """Yield the lines, with None for one past the limit, which is never held whole."""
    while line := text.readline(MAX_RECORD_CHARACTERS):
        if len(line) < MAX_RECORD_CHARACTERS or line.endswith("\n"):
            yield line
            continue
        yield None
        while line and not line.endswith("\n"):
            line = text.readline(2**20)


def undecoded(text: str) -> InputError | None:
    """Return an error if the text holds bytes that did not decode, and so became surrogates."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            return InputError(
                f"the byte {ord(text[error.start]) & 0xFF:#x} is not valid text; save the file "
                "as UTF-8, or name its encoding, as in --encoding cp1252"
            )
    return None
