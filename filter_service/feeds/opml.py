"""Lists of feeds in OPML, as feed readers export them."""

import html
import re
from collections.abc import Iterable
from xml.etree import ElementTree

from feedparser.encodings import convert_to_utf8

from filter_service.errors import InputError

MAX_BYTES = 4_000_000

# Many exporters leave & unescaped. Escaping all but XML's own entities also rules out a bomb.
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)")
_DECLARATION = re.compile(r"<\?xml.*?\?>")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def read_opml(content: bytes) -> list[tuple[str, str | None]]:
    """Return the address and name of each feed, in every folder."""
    if len(content) > MAX_BYTES:
        raise InputError(f"the OPML file is larger than the limit of {MAX_BYTES:,} bytes")
    if not content.strip():
        raise InputError("the OPML file is empty")
    text = convert_to_utf8({}, content, {}).decode(errors="replace")
    text = _DECLARATION.sub("", _NOT_XML.sub("", text), count=2).removeprefix("\n")
    try:
        root = ElementTree.fromstring(_BARE_AMPERSAND.sub("&amp;", text))
    except ElementTree.ParseError as error:
        raise InputError(f"not an OPML file: {error}") from None
    found = []
    for element in root.iter():
        given = {name.lower(): value.strip() for name, value in element.items()}
        is_feed = given.get("type", "").lower() in ("rss", "atom")
        if url := given.get("xmlurl") or (is_feed and given.get("url")):
            name = html.unescape(given.get("title") or given.get("text") or "")
            found.append((url, name if name not in ("", url) else None))
    if not found:
        raise InputError("the file lists no feeds: no outline has an xmlUrl")
    return found


def write_opml(feeds: Iterable[tuple[str, str]]) -> bytes:
    root = ElementTree.Element("opml", version="2.0")
    ElementTree.SubElement(ElementTree.SubElement(root, "head"), "title").text = "filter-service"
    body = ElementTree.SubElement(root, "body")
    for url, name in feeds:
        ElementTree.SubElement(body, "outline", type="rss", text=_NOT_XML.sub("", name), xmlUrl=url)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
