"""TeX's accents, which the titles, authors and abstracts of papers often keep."""

import regex

_MARKS = dict(
    zip(
        "`'^~=u.\"rHvdck",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327\u0328",
        strict=True,
    )
)
_LETTERS = dict(zip("ss ae AE oe OE aa AA o O l L i".split(), "ßæÆœŒåÅøØłŁı", strict=True))  # noqa: SIM905
_COMMAND = regex.compile(
    r"""
    (?P<brace> \{ )? \\
    (?: (?P<mark> [`'^~=u."rHvdck] ) \{ \\? (?P<letter> [A-Za-z] ) \}
      | (?P<mark> [`'^"] ) (?: (?P<letter> (?i:[aeiouy]) ) | \\ (?P<letter> i ) (?:\{\})? )
      | (?P<mark> ' ) (?P<letter> (?i: [cnz] | s(?=[a-z]) ) )   # but it\'s is an escaped apostrophe
      | (?P<mark> ~ ) (?P<letter> (?i:[ano]) )
      | (?P<name> \L<names> ) (?(brace) | \{\} )
    ) (?(brace) \} )
    """,
    regex.VERBOSE,
    names=list(_LETTERS),
)
_WORD_JOINER = "\u2060"


def decode_accents(text: str) -> str:
    """Each letter is padded with ignorable characters, so that all offsets stay as they were."""
    return _COMMAND.sub(_decoded, text)


def _decoded(command: regex.Match[str]) -> str:
    name, mark = command["name"], command["mark"]
    letter = _LETTERS[name] if name else command["letter"] + _MARKS[mark]
    return letter.ljust(len(command[0]), _WORD_JOINER)
