"""A thousand local feeds, one in twenty hanging, beside a script that fetches and parses them."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import feedparser

from benchmarks.timing import Table, timed
from filter_service import FilterService, Profile, Settings
from filter_service.feeds import Feeds
from filter_service.feeds.opml import write_opml
from tests.feeds.site import Site, item, rss

FEEDS, ENTRIES, TIMEOUT = 1000, 20, 30


def script(urls):
    def fetch(url):
        with suppress(OSError), urlopen(url, timeout=TIMEOUT) as response:
            feedparser.parse(response)

    with ThreadPoolExecutor(200) as pool:
        list(pool.map(fetch, urls))


def main():
    with Site() as site, TemporaryDirectory() as folder:
        site.socket.listen(1024)
        for n in range(FEEDS):
            body = rss([item(n * ENTRIES + entry) for entry in range(ENTRIES)])
            site.pages[f"/{n}"] = body if n % 20 else lambda _: threading.Event().wait()
        urls = [site.url + path for path in site.pages]
        settings = Settings(allowed_networks="127.0.0.1/32", feed_timeout_seconds=TIMEOUT)
        with FilterService.open(Path(folder, "feeds.db"), settings) as service:
            service.subscribe(Profile(id="oil", query="oil tanker"))
            feeds = Feeds(service)
            feeds.import_opml(write_opml((url, url) for url in urls))
            started = time.time()
            seconds, polled = timed(feeds.poll)
        sound = [feed.last_success.timestamp() - started for feed in polled if feed.status == "ok"]
        peer, _ = timed(lambda: script(urls))
    table = Table("Feeds stored", "All stored after, s", "Poll, s", "Script, s", "Ratio")
    table.row(len(sound), max(sound), seconds, peer, peer / seconds)


if __name__ == "__main__":
    main()
