"""Folding: which spellings are one word. It follows ICU's folding and Lucene's normalizers.

`normal` drops what never tells words apart, and comes before stop words and stemming.
`unaccented` and `folded` also drop what a stemmer may need.
"""

import re
import unicodedata
from collections.abc import Callable

import regex

APOSTROPHES = "'’‘ʼ`´′＇"
IGNORABLE = r"\p{Default_Ignorable_Code_Point}"

_NO_LETTER = regex.compile(rf"[{IGNORABLE}\u0640\u064b-\u0652\u0670]")  # tatweel, Arabic vowels
_VARIANTS = dict.fromkeys(APOSTROPHES, "'") | dict(zip("ٱٲٳیکۀ٫٬", "ااايكه.,", strict=True))
# Marks that writers add or leave out at will. In Hindi, Thai or Japanese most make another word.
_ACCENTS = regex.compile(
    r"(?=[\p{M}\u02b9-\u02bf])"  # says no more than the rest, but is far quicker to look for
    r"(?:(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}\p{Syriac}])\p{M}+|(?<=[еЕ])\u0308"
    r"|[\u0300\u0301\u093c]|(?<=.)[\u02b9-\u02bf])"  # stress, nukta, and the okina of Hawaiʻi
)
_LATIN_NAME = re.compile(
    r"LATIN (?:SMALL |CAPITAL )?(?:LETTER|LIGATURE) (?:SMALL CAPITAL |DOTLESS |OPEN |BARRED )?"
    r"([A-Z]|AE|OE|ETH|THORN|ENG|SCHWA)(?: BAR| WITH .*)?"
)
_LATIN_LETTERS = {"ETH": "D", "THORN": "TH", "ENG": "N", "SCHWA": "A"}
_INTERCHANGED = dict(zip("ىےةەہھґҐ\u0901", "ييههههгГ\u0902", strict=True))
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "Ä": "Ae", "Ö": "Oe", "Ü": "Ue"})


class _Table(dict[int, str]):
    """For `str.translate`. A character's replacement is worked out when it is first met."""

    def __init__(self, replacement: Callable[[str], str]) -> None:
        self._replacement = replacement

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, self._replacement(chr(code)))


def _normal_character(character: str) -> str:
    """Its compatibility form, without ignorable parts and with a digit of any script in ASCII."""
    plain = _VARIANTS.get(character) or unicodedata.normalize("NFKC", character)
    return "".join(
        str(int(each)) if each.isdecimal() else _VARIANTS.get(each, each)
        for each in _NO_LETTER.sub("", plain)
    )


def _base_letter(character: str) -> str:
    """Unicode does not decompose a letter with a stroke or hook, but its name gives the base."""
    if named := _LATIN_NAME.fullmatch(unicodedata.name(character, "")):
        base = _LATIN_LETTERS.get(named[1], named[1])
        return base if character.isupper() else base.lower()
    return _INTERCHANGED.get(character, character)


_NORMAL, _BASES = _Table(_normal_character), _Table(_base_letter)


def normal(spelling: str) -> str:
    if spelling.isascii():
        return spelling.replace("`", "'")
    # Normalizing takes quadratic time in a pile of marks, and no real word is this long.
    return unicodedata.normalize("NFKC", spelling[:200].translate(_NORMAL))


def unaccented(spelling: str) -> str:
    if spelling.isascii():
        return spelling
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", spelling))
    return unicodedata.normalize("NFC", bare).translate(_BASES)


def folded(spelling: str) -> str:
    """Without case or accents."""
    return unaccented(spelling.casefold())


def without_umlauts(text: str) -> str:
    """As German is written where there are none: Münster is Muenster."""
    if text.isascii():
        return text
    spelled_out = unicodedata.normalize("NFC", text).translate(_UMLAUTS)
    return spelled_out.upper() if text.isupper() else spelled_out
