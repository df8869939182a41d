"""A local web site with one feed, whose entries a test changes."""

from xml.sax.saxutils import escape

from tests.doubles.receiver import Receiver

TAGS = {"guid": "guid", "link": "link", "title": "title", "body": "description", "date": "pubDate"}
NAMESPACES = (
    'xmlns:media="http://search.yahoo.com/mrss/" xmlns:dc="http://purl.org/dc/elements/1.1/" '
    'xmlns:content="http://purl.org/rss/1.0/modules/content/"'
)


def item(n, **changes):
    """An entry like no other. A change to None leaves that part out."""
    return {
        "guid": f"guid-{n}",
        "link": f"https://news.example/{n}",
        "title": f"Oil {['tanker stranded', 'well capped', 'price jumps', 'port shut'][n % 4]} {n}",
        "body": " ".join(f"w{n}x{word}" for word in range(15)),
        "date": f"{n % 28 + 1:02} Mar 2026 08:00:00 GMT",
    } | changes


def rss(items, title="Harbour News"):
    def parts(one):
        return "".join(f"<{TAGS[k]}>{escape(v)}</{TAGS[k]}>" for k, v in one.items() if v)

    entries = "".join(f"<item>{parts(one)}</item>" for one in items)
    return f'<rss version="2.0"><channel><title>{title}</title>{entries}</channel></rss>'.encode()


class Site(Receiver):
    """Serves `items` at /news.xml, and `pages`: a path's body, or (status, headers, body)."""

    def __init__(self):
        super().__init__()
        self.items, self.pages = [item(0)], {}
        self.feed = self.url + "/news.xml"
        self.answer = self._answer

    def _answer(self, request):
        default = rss(self.items) if request.path == "/news.xml" else (404, {}, b"")
        page = self.pages.get(request.path, default)
        page = page(request) if callable(page) else page
        return (200, {}, page) if isinstance(page, bytes) else page


def channel(*entries, head=""):
    """A feed around entries that are written out, so that they can be damaged."""
    items = "".join(f"<item>{entry}</item>" for entry in entries)
    return f"{head}<rss {NAMESPACES}><channel><title>News</title>{items}</channel></rss>"
