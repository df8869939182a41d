"""Lists of feeds in OPML, as feed readers export them."""

import re
from collections.abc import Iterable
from xml.etree import ElementTree

from filter_service.errors import InputError
from filter_service.feeds.elements import COMMENT, decode, read_attributes, unescape

MAX_BYTES = 4_000_000

_OUTLINE = re.compile(r"</?outline\b", re.IGNORECASE)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def read_opml(content: bytes) -> list[tuple[str, str | None]]:
    """Return the address and name of each feed, in every folder.

    Each outline is read alone, since exporters leave quotes, & and < in names unescaped. One whose
    address cannot be made out has an empty address.
    """
    if len(content) > MAX_BYTES:
        raise InputError(f"the OPML file is larger than the limit of {MAX_BYTES:,} bytes")
    if not content.strip():
        raise InputError("the OPML file is empty")
    _, *outlines = _OUTLINE.split(re.sub(COMMENT, "", _NOT_XML.sub("", decode(content))))
    if not outlines:
        raise InputError("not an OPML file: it has no <outline>")
    found = []
    for outline in outlines:
        given = read_attributes(outline)
        is_feed = given.get("type", "").lower() in ("rss", "atom")
        url = given.get("xmlurl") or (given.get("url", "") if is_feed else "")
        if url or ("xmlurl" not in given and "xmlurl" in outline.lower()):
            name = unescape(given.get("title") or given.get("text") or "")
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
