"""Text that may be HTML, as feeds and records give it without saying which."""

import html
import re

_OFTEN_UNCLOSED = re.compile(
    r"a|article|b|blockquote|body|br|center|code|d[dlt]|div|em|embed|figcaption|figure|font|h[1-6r]"
    r"|header|html|i|img|input|li|link|main|meta|[ou]l|p|pre|section|small|source|span|strong"
    r"|su[bp]|t[dhr]|table|tbody|u|wbr"
)
_NAME = r"[a-zA-Z][\w:.-]*+"
_PLAINLY_A_TAG = rf"""{_NAME}\s++[\w:-]++=["']|(?:{_OFTEN_UNCLOSED.pattern})>"""
_DOUBTFUL_OPENING = re.compile(
    rf"<(?:!--|(?=[a-zA-Z])(?!{_PLAINLY_A_TAG})(?=({_NAME})([^<>]*+)(>?)))"
)
_END_TAG = re.compile(rf"</({_NAME})\s*+>")
_SIGN_OF_HTML = re.compile(r"</[a-z]\w*+>|<br\s*+/?>|<img\s|&#?\w++;", re.IGNORECASE)


def looks_like_html(source: str) -> bool:
    return bool(_SIGN_OF_HTML.search(source))


def escape_stray_brackets(source: str) -> str:
    """Escape each < that opens no tag, as in `2<z<4`, `a<b and c>d` or `List<String>`."""
    if not _DOUBTFUL_OPENING.search(source):
        return source
    closed = {name.lower() for name in _END_TAG.findall(source)}
    last_comment_end = source.rfind("-->")

    def opens_markup(found: re.Match[str]) -> bool:
        name, rest, end = found.groups()
        if not name:
            return found.start() < last_comment_end
        if not end or rest[:1].strip(" \t\r\n/"):
            return False
        name = name.lower()
        if "=" not in rest and len(rest.rstrip("/").split()) > 1:  # prose, or <video loop muted>
            return name in closed and len(name) > 1
        return name in closed or rest.endswith("/") or bool(_OFTEN_UNCLOSED.fullmatch(name))

    return _DOUBTFUL_OPENING.sub(
        lambda at: at[0] if opens_markup(at) else html.escape(at[0]), source
    )
