"""The input of the failure test: real text where the collections are at hand, else made up."""

import gzip
import random
import re
from collections import Counter
from itertools import accumulate, chain, islice, zip_longest
from pathlib import Path

import orjson

from filter_service import Profile

HISTORY, STREAM = 5000, 20_000
COLLECTIONS = Path(__file__).parents[3] / "shared" / "data"


def documents_and_profiles():
    rng = random.Random(1)
    texts = list(islice(_real() if COLLECTIONS.is_dir() else _made_up(rng), HISTORY + STREAM))
    documents = [{"id": f"d{n}", "text": text} for n, text in enumerate(texts)]
    known = [sorted(set(re.findall(r"[a-z]{4,}", text.lower()))) for text in texts[:HISTORY]]
    spread = Counter(word for words in known for word in words)
    spread.update(dict.fromkeys(["except", "excluding"], HISTORY))  # in a query, they are operators
    pools = [[word for word in words if spread[word] < HISTORY // 10] for words in known]
    pools = [pool for pool in pools if len(pool) >= 20]

    profiles = []
    for n in range(100):
        one, other, unwanted = rng.sample(rng.choice(pools), 3)
        rule = f"{one} -{unwanted}" if n % 4 == 0 else f"{one} {other}"
        profiles.append(Profile(id=f"rule{n}", rule=rule))
    for n in range(1000):
        query = " ".join(rng.sample(rng.choice(pools), 20 if n % 2 else rng.randint(2, 5)))
        profiles.append(Profile(id=f"cosine{n}", query=query, threshold=0.2))
    return documents[:HISTORY], documents[HISTORY:], profiles


def _real():
    """News and medical abstracts in turn, since neither collection is long enough alone."""
    with (
        gzip.open(COLLECTIONS / "reuters/docs.jsonl.gz") as news,
        gzip.open(COLLECTIONS / "ohsumed/docs.jsonl.gz") as medicine,
    ):
        lines = filter(None, chain.from_iterable(zip_longest(news, medicine)))
        yield from (f"{one['title']} {one['text']}" for one in map(orjson.loads, lines))


def _made_up(rng):
    """Each text mixes one topic's words with words of Zipfian frequency."""
    words = ["".join(rng.choices("bcdfghklmnprtvz", k=6)) for _ in range(20_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    topics = [rng.sample(words, 30) for _ in range(1000)]
    while True:
        topical = rng.choices(rng.choice(topics), k=30)
        yield " ".join(topical + rng.choices(words, cum_weights=weights, k=40))
