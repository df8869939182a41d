"""RSS, Atom and JSON feeds as a source of documents.

A poll runs one way: `poller` fetches, `parsing` reads, `recognition` tells new entries from
known ones, and `publishing` commits them together with the feed's new state. To read, `elements`
scans the XML, `formats` finds the fields, `text` joins the bodies and `aggregators` finds the url.
"""

from filter_service.feeds.catalogue import Feeds
from filter_service.feeds.poller import run

__all__ = ["Feeds", "run"]
