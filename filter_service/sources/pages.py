"""Records from files that hold one each: text, Markdown and HTML documents, and TOML profiles."""

import html
import re
import tomllib
from functools import cache
from typing import TYPE_CHECKING, Any

from filter_service.errors import InputError
from filter_service.model.values import TOO_DEEP

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_FRONT_MATTER = re.compile(r"---\n(\w+:.*?\n)---\n", re.DOTALL)
_FRONT_TITLE = re.compile(r"^title:(.+)", re.MULTILINE)
_HEADING = re.compile(r"\s*(?:# +(.+)|(.+)\n=+ *$)", re.MULTILINE)
# The title, or what shows that there is none: a drawing's is not the page's.
_HEAD = re.compile(
    r"(?P<comment><!--.*?(?:-->|\Z))|<title\b[^<>]*+>(?P<title>.*?)(?:</title|\Z)|<body\b|<svg\b",
    re.IGNORECASE | re.DOTALL,
)


def text_page(text: str) -> dict[str, Any]:
    return {"text": text}


def markdown_page(text: str) -> dict[str, Any]:
    """Render as HTML, so that the addresses of links and images are not taken for words."""
    title = None
    if front := _FRONT_MATTER.match(text):
        text = text[front.end() :]
        if found := _FRONT_TITLE.search(front[1]):
            title = found[1].strip().strip("\"'")
    if not title and (heading := _HEADING.match(text)):
        title, text = (heading[1] or heading[2]).strip(), text[heading.end() :]
    return {"title": title, "html": _markdown().render(text)}


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt().enable("table")


def html_page(text: str) -> dict[str, Any]:
    found = (tag["title"] for tag in _HEAD.finditer(text) if not tag["comment"])
    title = html.unescape(re.sub(r"&#\d{10,}", "", next(found, None) or ""))
    return {"title": " ".join(title.split()) or None, "html": text}


def toml_page(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"not valid TOML: {error}") from None
    except RecursionError:
        raise InputError(TOO_DEEP) from None
