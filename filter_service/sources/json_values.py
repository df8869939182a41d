"""Records from JSON text of any length: one a line, in an array, or one after another."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from functools import partial
from typing import TextIO

import orjson

from filter_service.errors import InputError
from filter_service.sources.lines import MAX_RECORD_CHARACTERS, TOO_LONG, Found, lines, undecoded
from filter_service.sources.records import json_refusal, parse_json

_BETWEEN = re.compile(r"[\s,\[\]\ufeff\x1a]*")
# An array, or a bracket alone on its line, perhaps below a comment or a Markdown fence.
_MULTILINE = re.compile(r"([/#`][^\n]*\n\s*)*(\[\s*([{\]]|$)|[\[{][ \t]*[\r\n])")
# A broken first line of JSON Lines looks like the start of a long object, until the second.
_CONTINUED = re.compile(r'\{[^\n]*[,\[{][ \t\r]*\n(\s*"|[ \t]+\{)')


def json_records(binary: io.BufferedReader, encoding: str = "utf-8-sig") -> Iterator[Found]:
    """Read one object, an array or JSON Lines, telling which from the first bytes."""
    head = binary.peek(2**12).decode(encoding, "replace").lstrip()
    if _MULTILINE.match(head) or _CONTINUED.match(head):
        chunks = iter(partial(binary.read1, 2**20), b"")
        return _values(codecs.iterdecode(chunks, encoding, "surrogateescape"))
    return _lines(io.TextIOWrapper(binary, encoding, "surrogateescape"))


def _lines(text: TextIO) -> Iterator[Found]:
    for number, line in enumerate(lines(text), 1):
        if line is None:
            yield number, 0, InputError(TOO_LONG)
            continue
        try:
            record = orjson.loads(line)
        except orjson.JSONDecodeError:
            if not (line := line.rstrip("\x1a").rstrip()):
                continue
            try:
                record = undecoded(line) or parse_json(line.removesuffix(","))
            except InputError as error:
                record = error
        yield number, len(line), record


def _values(chunks: Iterator[str]) -> Iterator[Found]:
    """The items of an array, or values that span lines. Reading resumes after a broken one."""
    window = _Window(chunks)
    open_arrays = 0
    while True:
        between = window.take(_BETWEEN.match(window.text, window.at).end())  # type: ignore[union-attr]
        open_arrays += between.count("[") - between.count("]")
        if window.at == len(window.text):
            if window.extend():
                continue
            break
        line = window.line
        try:
            record, source = window.decode()
            yield line, len(source), undecoded(source) or record
        except InputError as error:
            if not window.skip_record():
                yield line, 0, InputError(f"{error}; nothing after it could be read")
                return
            yield line, 0, error
    if open_arrays > 0:
        yield window.line, 0, InputError("the array is not closed: the file may be cut short")


class _Window:
    """The part of a text that has arrived and is not yet read."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = chunks
        self._decoder = json.JSONDecoder()
        self._indent = 0
        self.text = ""
        self.at = 0
        self.line = 1

    def extend(self) -> str:
        if chunk := next(self._chunks, ""):
            self.text, self.at = self.text[self.at :] + chunk, 0
        return chunk

    def take(self, end: int) -> str:
        taken, self.at = self.text[self.at : end], end
        if "\n" in taken:
            self.line += taken.count("\n")
            self._indent = len(taken) - taken.rindex("\n") - 1
        else:
            self._indent += len(taken)
        return taken

    def decode(self) -> tuple[object, str]:
        while True:
            try:
                record, end = self._decoder.raw_decode(self.text, self.at)
                return record, self.take(end)
            except json.JSONDecodeError as error:
                # No token spans lines, so only a fault on the last line may be mended by more text.
                own = json.JSONDecodeError(error.msg, self.text[self.at :], error.pos - self.at)
                if self.text.find("\n", error.pos) >= 0 or not self._await_brace():
                    own.lineno += self.line - 1
                    own.colno += self._indent if own.lineno == self.line else 0
                    raise json_refusal(own) from None
            except (ValueError, RecursionError) as error:
                raise json_refusal(error) from None

    def _await_brace(self) -> bool:
        while chunk := self.extend():
            if len(self.text) > MAX_RECORD_CHARACTERS:
                raise InputError(TOO_LONG)
            if "}" in chunk:
                return True
        return False

    def skip_record(self) -> bool:
        """Move to the next line that opens an object or array no deeper than this one."""
        deepest = min(self._indent, 80)
        start = re.compile(rf"\n[ \t,]{{0,{deepest}}}(?=[{{\[])")
        while not (found := start.search(self.text, self.at)):
            self.take(max(self.at, len(self.text) - deepest - 1))
            if not self.extend():
                return False
        self.take(found.end())
        return True
