"""A feed is read as faithfully as a file: its text, dates, encoding and links, despite damage."""

import json
import random
import time
from datetime import UTC, datetime
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filter_service import FilterService, Profile, Settings
from filter_service.engine.analysis import visible_text
from filter_service.errors import InputError
from filter_service.feeds import Feeds
from filter_service.feeds.elements import read_elements
from filter_service.feeds.opml import read_opml
from filter_service.feeds.parsing import parse
from filter_service.outgoing import Response
from tests.delivery.office import SETTINGS
from tests.feeds.site import channel


@pytest.fixture
def service():
    with FilterService.open(":memory:", Settings(**SETTINGS)) as opened:
        opened.subscribe(Profile(id="all", rule="-cricket"))
        yield opened


@pytest.fixture
def read(service, site):
    """Serve a body as a followed feed's next state, and return the documents that alerted."""

    def poll(body, content_type="application/xml"):
        site.items = []
        Feeds(service).add(site.feed)
        body = body.encode() if isinstance(body, str) else body
        site.pages["/news.xml"] = (200, {"content-type": content_type}, body)
        assert Feeds(service).poll()[0].status == "ok"
        ids = [alert.document_id for alert in service.alerts() if alert.profile_id == "all"]
        return [service.documents([each])[each] for each in reversed(ids)]

    return poll


def parsed(body):
    return parse(Response(200, httpx.Headers(), body.encode(), "https://news.example/feed"))


def atom(*entries):
    listed = "".join(f"<entry>{entry}</entry>" for entry in entries)
    return f'<feed xmlns="http://www.w3.org/2005/Atom"><title>News</title>{listed}</feed>'


BEES = "<title>Hives</title><description>Beekeeping is back.</description>"
CAPTION = "A long view of the meadow at dawn, with mist."


@pytest.mark.parametrize(
    ("more", "text"),
    [
        (f"<media:description>{CAPTION}</media:description>", f"Beekeeping is back. {CAPTION}"),
        (
            "<media:content><media:description>A smoker</media:description></media:content>"
            "<media:group><media:content><media:description>A veil</media:description>"
            "</media:content></media:group>",
            "Beekeeping is back. A smoker A veil",
        ),
        (
            '<content:encoded><![CDATA[<img src="https://news.example/a/long/name.jpg">]]>'
            "</content:encoded>",
            "Beekeeping is back.",
        ),
        (
            '<content:encoded>&lt;img src="a.png" alt="A queen"&gt;</content:encoded>',
            "Beekeeping is back. A queen",
        ),
        (
            "<content:encoded><![CDATA[<p>Beekeeping is back. Honey sells.</p>]]></content:encoded>"
            "<itunes:summary>Beekeeping is back. Hon [&#8230;]</itunes:summary>"
            "<media:title>Hives</media:title>",
            "Beekeeping is back. Honey sells.",
        ),
        (
            '<encoded xmlns="http://purl.org/rss/1.0/modules/content/">Wax is dearer than ever. '
            '&lt;a href="https://cut.exa</encoded>',
            "Wax is dearer than ever. Beekeeping is back.",
        ),
        (
            '<m:description xmlns:m="http://search.yahoo.com/mrss">Bee</m:description>',
            "Beekeeping is back. Bee",
        ),
    ],
)
def test_the_text_holds_all_that_the_entry_says_once(read, more, text):
    (document,) = read(channel(BEES + more))
    assert (document.title, " ".join(visible_text(document).split())) == ("Hives", text)


@pytest.mark.parametrize(
    "text",
    [
        "galaxies at 2<z<4 with strong outflows",
        "if a<b and c>d then stop",
        "returns List<String> or null",
        "write to <desk@news.example> today",
        "the <script> tag and <!-- comments",
        "AT&T and R&D at p<0.05",
        "masses M<M_sun and x<y",
    ],
)
@pytest.mark.parametrize("written", [escape, "<![CDATA[{}]]>".format])
def test_a_bracket_in_plain_text_cuts_nothing(read, text, written):
    plain = f"<title>{written(text)}</title><description>{written(text)}</description>"
    marked = f"<description>{written(f'<p>See <b>th</b>is: {text}</p>')}</description>"
    first, second = read(channel(plain, marked))
    assert (first.title, visible_text(first)) == (text, text)
    assert visible_text(second) == f"See this: {text}"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("<summary>the &lt;b&gt;tag&lt;/b&gt;</summary>", "the <b>tag</b>"),
        ('<content type="application/xml"><m:a><m:b>Oil</m:b></m:a></content>', "Oil"),
        ('<summary type="html">&lt;section>&lt;video loop muted>&lt;/video>Oil</summary>', "Oil"),
        ('<content type="text">the &lt;b&gt;tag&lt;/b&gt;</content>', "the <b>tag</b>"),
        (
            '<content type="xhtml"><x:div xmlns:x="http://www.w3.org/1999/xhtml">'
            "<x:b>O</x:b>il &lt;i&gt; <![CDATA[a<b]]></x:div></content>",
            "Oil <i> a<b",
        ),
        ('<summary>Oil</summary><content type="image/png">aGVsbG8gd29ybGQ=</content>', "Oil"),
    ],
)
def test_atom_says_what_is_markup(read, content, text):
    assert [visible_text(document) for document in read(atom(content))] == [text]


def test_rdf_and_the_fields_that_are_easily_mixed_up(read):
    (document,) = read(
        '<rdf:RDF xmlns:d="http://purl.org/dc/elements/1.1/"><channel><title>News</title>'
        "<d:language>de</d:language></channel><image><title>Logo</title></image>"
        '<item rdf:about="https://news.example/1"><media:title>Photo</media:title>'
        "<title>Oil</title><author>jo@news.example (Jo Ash)</author><d:creator>Al</d:creator>"
        "<d:subject>Energy</d:subject><media:keywords>ports, ships</media:keywords>"
        "<pubDate>soon</pubDate><d:date>2026-03-01</d:date></item></rdf:RDF>"
    )
    assert (document.title, document.url) == ("Oil", "https://news.example/1")
    assert (document.authors, document.tags) == (("Jo Ash", "Al"), ("Energy", "ports", "ships"))
    assert (document.language, document.published.day, document.source) == ("de", 1, "Harbour News")


def test_a_json_feed_gives_all_its_text_and_survives_bad_items(read):
    whole = {"content_text": "Teaser", "content_html": "<p>The whole story</p>", "summary": "Gist"}
    items = [whole, 7, {"title": "Café", "url": {}, "date_published": [], "tags": 1}]
    body = json.dumps({"items": items}, ensure_ascii=False).encode().replace(b"\xa9", b"")
    first, second = read(body)
    assert (visible_text(first), second.title) == ("The whole story\nTeaser\nGist", "Caf\ufffd")


@pytest.mark.parametrize(
    ("written", "moment"),
    [
        ("2027/7/6 9:23:28", (9, 23, 28)),
        ("Tue, Jul 6 2027 02:02:33 PM", (14, 2, 33)),
        ("Tue, 06 Jul 2027 09:00:00 CEST", (7,)),
        ("Tue, 06 Jul 2027 09:00:00 est", (14,)),
        ("Tue, 06 Jul 2027 09:00:00 -0330", (12, 30)),
        ("Tue, 06 Jul 27 09:00 HKT", (1,)),
        ("Tues, 6 July 2027 09:00:00 ET", (13,)),
        ("mar., 06 Jul 2027 09:00:00 +0200", (7,)),
        ("Tue Jul 06 2027 09:00:00 GMT+0200 (Central European Summer Time)", (7,)),
        ("2027-07-06 09:00:00 +0200 CEST", (7,)),
        ("Tue, 06 Jul 2027 09:00:00 Europe/Berlin", (7,)),
        ("Tuesday, July 6, 2027 - 09:00", (9,)),
        ("2027年7月6日 09:00", (9,)),
        ("Tue, 06 Jul 2027 09:00:00 IST", None),
        ("Tue, 06 Jul 2027 09:00:00 Mars/Olympus", None),
        ("06/07/2027", None),
        ("Tue, 36 Jul 2027", None),
    ],
)
def test_dates_are_read_as_in_files_and_a_bad_one_costs_only_itself(read, written, moment):
    (document,) = read(channel(f"<title>Oil</title><pubDate>{written}</pubDate>"))
    assert document.published == (moment and datetime(2027, 7, 6, *moment, tzinfo=UTC))


def test_half_a_character_in_a_link_costs_only_that_character(read):
    (document,) = read(json.dumps({"items": [{"url": "https://news.example/?a=\ud83d"}]}))
    assert document.url == "https://news.example/?a=\ufffd"


def test_the_date_order_applies_to_feeds(site):
    site.pages["/news.xml"] = channel().encode()
    with FilterService.open(":memory:", Settings(**SETTINGS, date_order="dmy")) as service:
        service.subscribe(Profile(id="oil", rule="oil"))
        Feeds(service).add(site.feed)
        site.pages["/news.xml"] = channel("<title>Oil</title><pubDate>6/7/27</pubDate>").encode()
        Feeds(service).poll()
        assert [alert.published.month for alert in service.alerts()] == [7]


def declared(encoding, *titles, before=""):
    head = f'{before}<?xml version="1.0" encoding="{encoding}"?>' if encoding else ""
    return channel(*(f"<title>{title}</title>" for title in titles), head=head)


@pytest.mark.parametrize(
    ("body", "charset", "titles"),
    [
        (
            declared("UTF-8", "Порт", "Нефть").encode().replace(b"\x8c<", b"<"),
            None,
            ["Порт", "Нефт\ufffd"],
        ),
        (declared("windows-1251", "Порт", before="\n").encode("cp1251"), None, ["Порт"]),
        (declared("iso-8859-15", "5 €", before="\r\n ").encode("iso-8859-15"), None, ["5 €"]),
        (declared("iso-8859-1", "“Café”").encode("cp1252"), None, ["“Café”"]),
        (declared("gb2312", "朱镕基").encode("gbk"), None, ["朱镕基"]),
        (declared("UTF-16", "Порт").encode("utf-16"), None, ["Порт"]),
        (declared(None, "Да").encode("koi8-r"), "koi8-r", ["Да"]),
        (declared("UTF-8", "Ã© is mojibake").encode(), None, ["Ã© is mojibake"]),
    ],
)
def test_the_declared_encoding_stands(read, body, charset, titles):
    content_type = f"text/xml; charset={charset}" if charset else "text/xml"
    assert [document.title for document in read(body, content_type)] == titles


@pytest.mark.parametrize(
    ("written", "title"),
    [
        ("Oil &#55357;&#56832;", "Oil 😀"),
        ("<![CDATA[Oil &#xD83D;&#xDE00;]]>", "Oil 😀"),
        ("Oil &#xD800; &#0; &#9999999999;", "Oil \ufffd \ufffd \ufffd"),
        ("Caf&eacute;&nbsp;&#146;s &unknown; AT&T", "Café ’s &unknown; AT&T"),
        ("Oil\x0b<!-- not shown -->price", "Oil price"),
    ],
)
def test_a_bad_reference_spoils_one_character_at_most(read, written, title):
    found = read(channel(*(f"<title>{each}</title>" for each in ("One", written, "Three"))))
    assert [document.title for document in found] == ["One", title, "Three"]


def test_entities_are_neither_fetched_nor_expanded(read, site):
    dtd = f'<!DOCTYPE rss SYSTEM "{site.url}/dtd" [<!ENTITY far SYSTEM "{site.url}/far">]>'
    (document,) = read(channel("<title>Oil &far;</title>", head=dtd))
    assert document.title == "Oil &far;"
    assert {request.path for request in site.requests} == {"/news.xml"}


STORY = "https://shop.example/a?b=1+2"
QUOTED = "https%3A%2F%2Fshop.example%2Fa%3Fb%3D1%2B2"


@pytest.mark.parametrize(
    ("link", "more"),
    [
        ("https://www.google.com/url?rct=j&sa=t&url=https://shop.example/a%3Fb%3D1+2&ct=ga", ""),
        (f"https://www.google.co.uk/url?q={QUOTED}", ""),
        (f"http://www.bing.com/news/apiclick.aspx?ref=FexRss&tid=1&url={QUOTED}&c=2", ""),
        ("http://feeds.example/~r/x/1", f"<feedburner:origLink>{STORY}</feedburner:origLink>"),
        (
            "https://www.reddit.com/r/oil/comments/1/",
            f'<description><![CDATA[<a href="{STORY}">[link]</a>]]></description>',
        ),
        (
            "https://news.ycombinator.com/item?id=1",
            f'<description><![CDATA[<p>Article URL: <a href="{STORY}">a</a></p>]]></description>',
        ),
    ],
)
def test_site_means_the_story_behind_an_aggregators_link(service, read, link, more):
    service.subscribe(Profile(id="shop", rule="site:shop.example"))
    (document,) = read(channel(f"<title>Oil</title><link>{escape(link)}</link>{more}"))
    assert (document.url, document.via) == (STORY, link)
    assert "shop" in [alert.profile_id for alert in service.alerts()]


def test_google_news_names_only_the_publisher(service, read):
    service.subscribe(Profile(id="shop", rule="site:shop.example"))
    link, source = "https://news.google.com/rss/articles/CBMi", "https://www.shop.example"
    (document,) = read(channel(f'<title>Oil</title><link>{link}</link><source url="{source}"/>'))
    assert (document.url, document.publisher_url) == (link, source)
    assert "shop" in [alert.profile_id for alert in service.alerts()]


@pytest.mark.parametrize(
    "link",
    [
        f"https://archive.example/url?url={QUOTED}",
        "https://www.google.com/url?url=javascript:alert(1)",
        "https://news.example/a?x=1&copy=2&reg=3",
    ],
)
def test_other_links_stay(read, link):
    source = '<source url="https://wire.example/feed">Wire</source>'
    (document,) = read(channel(f"<title>Oil</title><link>{link}</link>{source}"))
    assert (document.url, document.model_extra) == (link, {})


def test_an_entry_that_is_lost_is_reported(service, read):
    body = channel(*(f"<title>{title}</title>" for title in ("One", "Two", "Three", "Four")))
    body = body.replace("<item><title>Two", "<title>Two").partition("ur</title>")[0]
    assert [document.title for document in read(body)] == ["One", "Three"]
    assert "entry 2: its start tag is missing" in Feeds(service).get(1).last_error


DAMAGE = [
    *("<", ">", "&", '"', "'", "<![CDATA[", "]]>", "<!--", "-->", "<?", "<!", "\0", "&#xD800;"),
    *("<b>", "</p>", '<a href="', "<item>", "</item>", "<title>", "</description>", "<script>"),
    *("</channel>", "</rss>", "<channel>", "<outline ", "/>", "="),
]


def damaged(text, chance):
    start = chance.randrange(len(text))
    end = start + chance.choice([0, 0, 1, 5, 40, len(text)])
    return text[:start] + chance.choice(["", *DAMAGE]) + text[end:]


def test_damage_in_one_entry_never_loses_or_changes_another():
    chance = random.Random(1)
    entries = [
        f'<item><title>Oil &amp; gas {n}</title><!-- {n} --><guid isPermaLink="false">{n}</guid>'
        f"<link>/{n}</link><description><![CDATA[<p>Story {n}</p>]]></description></item>"
        for n in range(4)
    ]
    feed = "<rss><channel><title>News</title>{}</channel></rss>".format
    sound = parsed(feed("".join(entries))).entries[::-1]
    for _ in range(3000):
        n = chance.randrange(4)
        body = feed("".join([*entries[:n], damaged(entries[n], chance), *entries[n + 1 :]]))
        found = parsed(body).entries
        assert all(entry in found for entry in sound[:n] + sound[n + 1 :]), body


def test_damage_in_one_outline_never_loses_or_changes_another():
    chance = random.Random(1)
    sound = [(f"https://{n}.example/?a=1&b=2", f"Feed {n}") for n in range(4)]
    lines = [f'<outline text="{name}" xmlUrl="{escape(url)}"/>' for url, name in sound]
    for _ in range(3000):
        n = chance.randrange(4)
        body = "\n".join([*lines[:n], damaged(lines[n], chance), *lines[n + 1 :]])
        found = read_opml(f"<opml><body>{body}</body></opml>".encode())
        assert all(feed in found for feed in sound[:n] + sound[n + 1 :]), body


texts = st.text(st.sampled_from("ab <>&\"'=/![]-;#é")).map(str.strip)


@settings(max_examples=200, derandomize=True)
@given(st.lists(st.tuples(texts, texts, texts), max_size=3))
def test_well_formed_xml_is_read_as_an_xml_parser_reads_it(fields):
    root = ElementTree.Element("item")
    for text, one, two in fields:
        ElementTree.SubElement(root, "field", one=one, two=two).text = text
    (item,) = read_elements(ElementTree.tostring(root, encoding="unicode")).children
    assert [(each.text, each.get("one"), each.get("two")) for each in item.children] == fields


@pytest.mark.parametrize(
    "piece",
    [*DAMAGE, "<a ", '<a b="', ' a="b', " ", "a", "a.", "a@", "&lt;a ", '&lt;img "', "<a></b>"],
)
@pytest.mark.slow
def test_repeated_damage_takes_linear_time(piece):
    run, started = piece * 30_000, time.process_time()
    for field in ("description", "author", "media:title"):
        try:
            found = parsed(channel(f"<{field}>{run}</{field}><a {run}>", "<title>Oil</title>"))
            assert "Oil" in [entry.document.title for entry in found.entries]
        except InputError as error:
            assert "limit of 20,000 entries" in str(error)
    assert read_opml(f'<outline xmlUrl="u"/><outline {run}'.encode()) == [("u", None)]
    assert time.process_time() - started < 10
