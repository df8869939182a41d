"""Saves a database with the rules and words that releases after 1.0.0 read differently.

Run this file with the Python of an installed 1.0.0.
"""

import gzip
from pathlib import Path
from tempfile import TemporaryDirectory

from filter_service import Document, FilterService, Profile

SAVED = Path(__file__).with_name("1.0.0.db.gz")
RULES = {
    "reversed": "coffee !Brazil",
    "range": "fields.price:[100 TO 500]",
    "doubtful": "opec or brent",
    "index": "S&P500",
    "arabic": "ٱلكتاب",
    "both": "diabetes[MeSH] in\u200bsulin",
}
TEXTS = [
    "The judge lifted the injunc-\ntion on the mill.",
    'Schr\\"odinger wrote on waves.',
    "The S&P500 rose by ۱۲ points.",
    "A zep\u200bpelin landed at the har\u200bbour.",
    *(f"Plain notice {number} about the parish fete." for number in range(300)),
    "قرأ ٱلكتاب",
]


def fill(service):
    service.subscribe([Profile(id=name, rule=rule) for name, rule in RULES.items()])
    service.subscribe(Profile(id="voted", query="airships"))
    service.subscribe(Profile(id="query", query="har\u200bbour"))
    service.subscribe(Profile(id="example", examples=[TEXTS[1]]))
    service.subscribe(Profile(id="german", rule="Münster", language="de"))
    service.subscribe(Profile(id="plain", query="parish fete", rule="notice"))
    service.publish([Document(id=str(n), text=text) for n, text in enumerate(TEXTS)], history=True)
    service.feedback("voted", "3", True)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        with FilterService.open(Path(folder, "words.db")) as service:
            fill(service)
        SAVED.write_bytes(gzip.compress(Path(folder, "words.db").read_bytes()))
