import pytest

from filter_service.engine.analysis import visible_text
from filter_service.model.document import Document


@pytest.mark.parametrize(
    ("html", "shown"),
    [
        ("<p>AT&amp;T&nbsp;rises</p><p>again", "AT&T rises\nagain"),
        ("<b>T</b>idal <a href='a>b' title=\"no\">power</a>", "Tidal power"),
        ("<tr><td>a</td><td>b<br>c", "a b\nc"),
        ("<!doctype html><title>no</title><style>p{}</style>yes<!-- <p>no -->", "yes"),
        ("a <SCRIPT>if (x<y) w('</p>')</SCRIPT > b <script src=x /> c", "a b c"),
        ("<div hidden>no<div>no</div>no</div>yes", "yes"),
        ('<span style="Display: none">no</span>yes', "yes"),
        ('<p class="hidden-xs none" aria-hidden="false">yes</p>', "yes"),
        ("<template><p>no</template><noscript>no</noscript>yes<img alt=no>", "yes"),
        ("<ruby>地<rt>じ</rt>震<rt>しん</rt></ruby>", "地震"),
        ("1 < 2 &lt;b&gt; <a href='cut", "1 < 2 <b>"),
        pytest.param("a&#" + "9" * 5000 + ";", "a\ufffd", id="long number"),
        pytest.param("<div>" * 200_000 + "deep", "deep", id="deep"),
    ],
)
def test_only_visible_text_counts(html, shown):
    assert visible_text(Document(html=html)) == shown


def test_text_is_plain():
    assert visible_text(Document(title="no", text="<IBM> &amp;")) == "<IBM> &amp;"


def test_text_and_html_both_count_unless_they_say_the_same():
    assert visible_text(Document(text="Summary", html="<p>Whole")) == "Summary\n\nWhole"
    assert visible_text(Document(text="Same", html="<p>Same")) == "Same"
