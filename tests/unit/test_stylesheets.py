import re
from pathlib import Path

import filter_service

WEB = Path(filter_service.__file__).parent / "web"


def text_of(*patterns):
    return " ".join(path.read_text() for pattern in patterns for path in WEB.rglob(pattern))


def test_every_styled_class_is_on_some_page():
    styled = set(re.findall(r"\.([a-z][\w-]*)", text_of("*.css")))
    assert styled and styled - set(re.findall(r"[\w-]+", text_of("*.html", "*.js"))) == set()
