"""The tokenizer. No language is assumed."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import count, pairwise

import numpy as np
import regex
from xxhash import xxh3_64_intdigest

from filter_service.engine.analysis.folding import APOSTROPHES, IGNORABLE, normal
from filter_service.engine.analysis.tex import decode_accents
from filter_service.engine.vectors import Ints

Word = tuple[int, int, str, bool]
"""Start, end, spelling, and whether it is a run of a script that puts no spaces between words."""

_FILLERS = r"\u115f\u1160\u3164\uffa0"  # letters of Hangul, but ignorable
# Korean has spaces, but joins its particles to the word before.
_UNSPACED = (
    r"[[\u0e00-\U0010ffff]&&"  # it holds them all, and spares other letters the slow tests
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
    r"\p{Tai_Tham}\p{New_Tai_Lue}\p{Javanese}\p{Balinese}\p{Yi}ーｰﾞﾟ〆]&&[\p{L}\p{Nl}]"
    f"&&[^{_FILLERS}]]"
)
_APOSTROPHE = f"[{APOSTROPHES}]"
_LETTER = rf"[\p{{L}}--{_UNSPACED}--[ʼ{_FILLERS}]]"
_START = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}--[ʼ{_FILLERS}]]"
_INSIDE = rf"[{_START}\p{{M}}{IGNORABLE}]"
_WORD = regex.compile(
    rf"""
    (?: (?P<initials> {_LETTER} (?: \. {_LETTER} (?!{_INSIDE}) )++ ) (?: \. (?={_APOSTROPHE}) )?
      | (?P<word>
            {_LETTER}{{1,4}} [&＆] {_LETTER}{{1,4}} (?![{_INSIDE}--\d])          # AT&T, S&P500
          | (?: \. (?={_LETTER}) (?<= (?: ^ | [\x00-\x20\s/,-] ) [(\[<"“‘'«]* \. ) )?   # .NET
            {_START} {_INSIDE}*+
            (?: (?<=\d) [.,．٫٬] \d {_INSIDE}*+                                  # 3.5
              | {_APOSTROPHE} (?: (?<=[nN].) [tT] (?!{_INSIDE})                 # won't
                                | (?<= (?<!{_INSIDE}) [oO].) {_LETTER} {_INSIDE}++   # O'Dwyer
                                | (?<=\p{{Cyrillic}}.) \p{{Cyrillic}} {_INSIDE}*+ )
            )*+
            (?: [+＋]{{2}} | [+\#＋＃] (?!{_INSIDE}) )?                           # C++, C#
        )
    ) (?: {_APOSTROPHE} [sS] (?!{_INSIDE}) )?
    | (?P<run> {_UNSPACED} [{_UNSPACED}\p{{M}}]*+
               (?: {IGNORABLE}++ {_UNSPACED} [{_UNSPACED}\p{{M}}]*+ )*+ )
    | (?P<word> \p{{Emoji_Presentation}} )
    """,
    regex.VERBOSE | regex.V1,
)
_INITIALS, _RUN = _WORD.groupindex["initials"], _WORD.groupindex["run"]
_LETTERS = regex.compile(f"{_LETTER}++", regex.V1)
_NUMBER = re.compile(r"[0-9]++(?:[.,][0-9]++)*+")
_CHARACTER = regex.compile(r"\X")
_JOINING = regex.compile(rf"[\p{{M}}\p{{Block=HangulJamo}}{IGNORABLE}]")
_LINE_BREAK = re.compile(r"(?<=\w[-\u2010\u00ad])(?:[ \t\r]*+\n[ \t]*+|\u200b)(?=\w)")


def is_one_word(text: str) -> bool:
    """A quick test that most chunks pass. Such a text is its own spelling."""
    return text.isascii() and (text.isalnum() or _NUMBER.fullmatch(text) is not None)


def sole_spelling(text: str) -> str:
    """If a text is plainly one word, in any script, its spelling. Else nothing."""
    if is_one_word(text):
        return text
    return normal(text) if text.isalpha() and _LETTERS.fullmatch(text) else ""


def scan(text: str) -> Iterable[Word]:
    """The words of a text. A spelling keeps its case and accents, and loses a possessive ending."""
    if spelling := sole_spelling(text):
        return [(0, len(text), spelling, False)]
    return map(_word, _WORD.finditer(decode_accents(text) if "\\" in text else text))


def rejoined(text: str) -> list[tuple[int, int, int, str]]:
    """Start, start of the second half, end and spelling of each word hyphenated at a line's end.

    `scan` gives the halves, since only a dictionary tells "injunc-tion" from "state-owned".
    """
    if "\n" not in text and "\u200b" not in text:
        return []
    breaks = {found.span() for found in _LINE_BREAK.finditer(text)}
    words = scan(text) if breaks else ()
    return [
        (start, second, end, left + right)
        for (start, gap, left, run), (second, end, right, next_run) in pairwise(words)
        if (gap + (text[gap] in "-\u2010"), second) in breaks
        and (left[-1:] + right[:1]).isalpha()
        and (left.isupper() or not right[:1].isupper())
        and not (run or next_run)
    ]


def unwrapped(text: str) -> str:
    """On one line. A zero-width space stands for a line break after a hyphen, for `rejoined`."""
    return " ".join(_LINE_BREAK.sub("\u200b", text).split())


def _word(match: regex.Match[str]) -> Word:
    group = match.lastindex or 0  # a group is found far sooner by number than by name
    start, end = match.span(group)
    spelling = match.group(group)
    if group == _RUN:
        return start, end, spelling, True
    if group == _INITIALS:
        spelling = spelling.replace(".", "").upper()
    return start, end, normal(spelling), False


def characters(run: str) -> Iterator[tuple[int, int, str]]:
    """Start, end and spelling of each character of an unspaced run, with its marks."""
    if not _JOINING.search(run) and unicodedata.is_normalized("NFKC", run):
        return zip(count(), count(1), run)
    spelled = ((*match.span(), normal(match[0])) for match in _CHARACTER.finditer(run))
    return (each for each in spelled if each[2])


def without_symbols(spelling: str) -> str:
    """`Disney+` and `CD4+` are about Disney and CD4, but `C++` is not about C."""
    bare = spelling.rstrip("+#")
    return bare if len(bare) > 1 else spelling


def stable_hash(text: str) -> int:
    """A signed 64-bit number that is the same in every process and release."""
    return xxh3_64_intdigest(text.encode()) - (1 << 63)


def stable_hashes(texts: Iterable[str]) -> Ints:
    """As `stable_hash` of each."""
    unsigned = np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64)
    return (unsigned - np.uint64(1 << 63)).view(np.int64)
