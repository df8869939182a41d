"""The tokenizer, and the folding of case and accents. No language is assumed."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import count

import regex
from xxhash import xxh3_64_intdigest

Word = tuple[int, int, str, bool]
"""Start, end, spelling, and whether it is a run of a script that puts no spaces between words."""

# Korean has spaces, but joins its particles to the word before.
_UNSPACED = (
    r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
    r"\p{Tai_Tham}\p{New_Tai_Lue}\p{Javanese}\p{Balinese}\p{Yi}ーｰﾞﾟ〆]&&[\p{L}\p{Nl}]]"
)
_APOSTROPHES = "'’‘ʼ`´′＇"
_APOSTROPHE = f"[{_APOSTROPHES}]"
_INVISIBLE = r"\u00ad\u200c\u200d\u2060\ufeff"
_LETTER = rf"[\p{{L}}--{_UNSPACED}--ʼ]"
_START = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}--ʼ]"
_INSIDE = rf"[{_START}\p{{M}}{_INVISIBLE}]"
_WORD = regex.compile(
    rf"""
    (?: (?P<initials> {_LETTER} (?: \. {_LETTER} (?!{_INSIDE}) )++ ) (?: \. (?={_APOSTROPHE}) )?
      | (?P<word>
            {_LETTER}{{1,4}} & {_LETTER}{{1,4}} (?!{_INSIDE})                   # AT&T
          | (?: \. (?={_LETTER}) (?<= (?: ^ | [\x00-\x20\s/,-] ) [(\[<"“‘'«]* \. ) )?   # .NET
            {_START} {_INSIDE}*+
            (?: (?<=\d) [.,] \d {_INSIDE}*+                                     # 3.5
              | {_APOSTROPHE} (?: (?<=[nN].) [tT] (?!{_INSIDE})                 # won't
                                | (?<= (?<!{_INSIDE}) [oO].) {_LETTER} {_INSIDE}++   # O'Dwyer
                                | (?<=\p{{Cyrillic}}.) \p{{Cyrillic}} {_INSIDE}*+ )
            )*+
            (?: \+\+ | [+\#] (?!{_INSIDE}) )?                                   # C++, C#
        )
    ) (?: {_APOSTROPHE} [sS] (?!{_INSIDE}) )?
    | (?P<run> {_UNSPACED} [{_UNSPACED}\p{{M}}]*+ )
    | (?P<word> \p{{Emoji_Presentation}} )
    """,
    regex.VERBOSE | regex.V1,
)
_NUMBER = re.compile(r"[0-9]++(?:[.,][0-9]++)*+")
_CHARACTER = regex.compile(r"\X")
_JOINING = regex.compile(r"[\p{M}\p{Block=HangulJamo}]")
_SPELLING = str.maketrans(
    dict.fromkeys(_APOSTROPHES, "'") | dict.fromkeys("\u00ad\u200c\u200d\u2060\ufeff\u0640", "")
)
# Marks that writers add or leave out at will. In Hindi, Thai or Japanese a mark makes another word.
_ACCENTS = regex.compile(
    r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}])\p{M}+|(?<=[еЕ])\u0308|\u0301|\p{VS}"
)
_STROKES = str.maketrans(
    dict(zip("øØłŁđĐðÐħĦıىیک", "oOlLdDdDhHiييك", strict=True))
    | {"æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE"}
)


def scan(text: str) -> Iterable[Word]:
    """The words of a text. A spelling keeps its case and accents, and loses a possessive ending."""
    if text.isascii() and (text.isalnum() or _NUMBER.fullmatch(text)):  # most chunks
        return [(0, len(text), text, False)]
    return map(_word, _WORD.finditer(text))


def _word(match: regex.Match[str]) -> Word:
    kind = match.lastgroup or 0
    start, end = match.span(kind)
    spelling = match[kind]
    if kind == "run":
        return start, end, spelling, True
    if kind == "initials":
        spelling = spelling.replace(".", "").upper()
    return start, end, _normal(spelling), False


def characters(run: str) -> Iterator[tuple[int, int, str]]:
    """Start, end and spelling of each character of an unspaced run, with its marks."""
    if not _JOINING.search(run) and unicodedata.is_normalized("NFKC", run):
        return zip(count(), count(1), run)
    return ((*match.span(), _normal(match[0])) for match in _CHARACTER.finditer(run))


def _normal(spelling: str) -> str:
    if spelling.isascii():
        return spelling.replace("`", "'")
    # Normalizing takes quadratic time in a pile of marks, and no real word is this long.
    return unicodedata.normalize("NFKC", spelling[:200].translate(_SPELLING))


def unaccented(spelling: str) -> str:
    if spelling.isascii():
        return spelling
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", spelling))
    return unicodedata.normalize("NFC", bare).translate(_STROKES)


def folded(spelling: str) -> str:
    """Without case or accents."""
    return unaccented(spelling.casefold())


def without_symbols(spelling: str) -> str:
    """`Disney+` and `CD4+` are about Disney and CD4, but `C++` is not about C."""
    bare = spelling.rstrip("+#")
    return bare if len(bare) > 1 else spelling


def stable_hash(text: str) -> int:
    """A signed 64-bit number that is the same in every process and release."""
    return xxh3_64_intdigest(text.encode()) - (1 << 63)
