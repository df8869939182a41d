"""The labelled collections, and more made from their labels: broad subjects, names, examples."""

import re
from dataclasses import replace
from functools import cache

from benchmarks.workloads import SHARED
from filter_service import Document, Profile, Settings
from filter_service.evaluation.collection import Collection, read_collection
from tests.subjects import SUBJECTS, stream

COLLECTIONS = ("reuters", "ohsumed", "gnad", "med", "cranfield", "npl")
LANGUAGES = {"gnad": "german"}

# Model-written queries, each with the published categories that count as relevant to it.
BROAD = {
    "reuters": {
        "grain crops harvest": "grain wheat corn barley oat rice sorghum oilseed soybean",
        "agriculture": "grain oilseed sugar coffee cocoa cotton livestock carcass veg-oil orange",
        "metals mining": "gold silver copper alum zinc lead tin nickel iron-steel strategic-metal",
        "oil gas energy": "crude nat-gas gas fuel heat pet-chem",
        "economy growth inflation": "gnp cpi wpi ipi jobs retail housing income lei bop",
        "currency dollar": "money-fx dlr yen dmk stg",
        "central bank": "money-fx interest money-supply reserves",
        "company profit takeover": "earn acq",
        "exports imports": "trade bop grain oilseed sugar coffee",
        "tonnes": "grain oilseed sugar cocoa veg-oil meal-feed copper alum zinc iron-steel",
    },
    "ohsumed": {
        "infection": "C01 C02 C03",
        "cancer": "C04",
        "heart": "C14",
        "brain and eye": "C10 C11",
        "kidney, bladder, pregnancy": "C12 C13",
        "lung": "C08 C09",
        "liver bowel": "C06",
        "diabetes": "C18 C19",
        "arthritis skin": "C05 C17 C20",
        "injury": "C21",
    },
}
NAMES = (
    "Cargill", "Texaco", "Chrysler", "Boeing", "Exxon", "Citicorp", "Pennzoil", "Fujitsu",
    "Nomura", "Petrobras", "General Motors", "Morgan Stanley", "Volcker", "Nakasone", "Yeutter",
    "Thatcher", "Poehl", "Lyng", "Nigel Lawson", "James Baker",
)  # fmt: skip
EXAMPLES = 3


@cache
def labelled(name: str) -> Collection:
    """One of `COLLECTIONS`, or one of them with other topics, such as `reuters-broad`."""
    source, _, kind = name.partition("-")
    if name == "subjects":
        return _subjects()
    if not kind:
        return read_collection(SHARED / "data" / name, Settings(), LANGUAGES.get(name))
    found = labelled(source)
    if kind == "titles":
        titled = [Document(id=d.id, text=d.title) for d in found.documents if d.title]
        return replace(found, name=name, documents=titled)
    pairs = {"broad": _broad, "names": _names, "examples": _examples}[kind](found)
    topics, relevant = zip(*pairs, strict=True)
    by_id = {topic.id: ids for topic, ids in zip(topics, relevant, strict=True)}
    return replace(found, name=name, topics=list(topics), relevant=by_id)


def _subjects():
    """The tests' made-up stream, where a few words make up a subject: one word, or two subjects."""
    documents, topics, relevant = stream(600), [], {}
    for sides in [(0,), (1,), (2,), (3,), (0, 1), (2, 3)]:
        topic = Profile(id=len(topics), query=" ".join(SUBJECTS[side][1] for side in sides))
        topics.append(topic)
        relevant[topic.id] = {each.id for each in documents if int(each.id) % 4 in sides}
    return Collection("subjects", documents, topics, relevant)


def _broad(found):
    for query, parts in BROAD[found.name].items():
        relevant = set().union(*(found.relevant[part] for part in parts.split()))
        yield Profile(id=re.sub(r"\W+", "-", query), query=query), relevant


def _names(found):
    """A document is relevant if it has each word of the name."""
    texts = {each.id: f"{each.title} {each.text}" for each in found.documents}
    for name in NAMES:
        words = [re.compile(rf"\b{word}\b", re.IGNORECASE) for word in name.split()]
        relevant = {key for key, text in texts.items() if all(w.search(text) for w in words)}
        yield Profile(id=name.replace(" ", "-"), query=name), relevant


def _examples(found):
    """No query, only the first relevant documents of the history."""
    history = found.documents[: len(found.documents) // 10]
    for topic in found.topics:
        relevant = found.relevant[topic.id]
        texts = [
            f"{each.title or ''}\n{each.text or ''}" for each in history if each.id in relevant
        ]
        if len(texts) >= EXAMPLES:
            yield Profile(id=topic.id, examples=texts[:EXAMPLES]), relevant
