"""Both errors of near-duplicate detection, on Reuters and on notices from templates."""

import gzip
import tomllib
from itertools import product
from pathlib import Path

import orjson

from benchmarks.timing import Table
from benchmarks.workloads import SHARED
from filter_service import Document, FilterService, Profile

# Model-written. Each has a title, a text, and two values for each of its slots.
TEMPLATES = [
    (
        "Recall: {name}",
        "The maker is recalling the {name} because its handlebar can come loose while riding, "
        "which poses a fall hazard. About {number} units were sold in {place} and online. Owners "
        "should stop using it at once and contact the maker for a free repair kit or a refund.",
        {"name": ("Zephyr Scooter", "Zephyr Junior Scooter"), "number": ("4,200", "9,100")},
    ),
    (
        "{name}, unlocked, {number} euros",
        "Selling my {name} in very good condition, always kept in a case and with a screen "
        "protector. The battery still lasts all day. Comes with the box and cable. Asking {number} "
        "euros, collection in {place} or tracked post at the buyer's cost. No swaps, please.",
        {"name": ("Orbis 12", "Orbis 12 Pro"), "number": ("299", "349")},
    ),
    (
        "{name} in {place}",
        "We are looking for a {name} to join our friendly team in {place}. You will work {number} "
        "hours a week on a rota, with 25 days of holiday, 30 minutes for lunch and a pension. Full "
        "training is given, and we welcome applications from people who are returning to work.",
        {"name": ("Night Nurse", "Senior Night Nurse"), "number": ("25", "30")},
    ),
    (
        "{place}: closure of {name}",
        "The council gives notice that {name} in {place} will be closed to all vehicles for "
        "{number} days so that a water main can be replaced. A signed diversion will be in force. "
        "Access for residents and for the emergency services will be kept open at all times.",
        {"name": ("Mill Lane", "Old Mill Lane"), "number": ("five", "ten")},
    ),
]
PLACES = ("Leeds", "York")
REPOSTS = [
    lambda d: d | {"source": "Harbour Times", "title": f"{d['title']} - Harbour Times"},
    lambda d: d | {"title": f"UPDATED: {d['title']}", "text": f"{d['text']} Share this page."},
    lambda d: d | {"text": None, "html": f"<p>{d['text']}</p><p>More from Notices Daily</p>"},
    lambda d: d | {"guid": "77", "fetched_at": "2026-03-02", "image": "https://b.example/1.png"},
    lambda d: d | {"title": d["title"].upper(), "text": f"LEITH (Wire) - {d['text']}"},
]


def stories(documents) -> dict[str, str]:
    """By id, the first document of its story."""
    with FilterService.open(":memory:") as service:
        service.subscribe(Profile(id="all", rule="-xyzzy"))
        return {a.document_id: a.duplicate_of or a.document_id for a in service.publish(documents)}


def is_one_story(first: dict, second: dict) -> bool:
    return stories([Document(id="a", **first), Document(id="b", **second)])["b"] == "a"


def notices():
    """Yield a kind, and two notices. Those that are not reposts differ in one slot, in one part."""
    for title, text, slots in TEMPLATES:
        slots = slots | {"place": PLACES}
        usual = {slot: values[0] for slot, values in slots.items()}
        first = {"title": title.format(**usual), "text": text.format(**usual), **usual}
        first |= {"guid": "12", "fetched_at": "2026-03-01", "image": "https://a.example/1.png"}
        yield from (("reposted", first, repost(first)) for repost in REPOSTS)
        for slot, part, source in product(slots, ("title", "text", "field"), (None, "other")):
            other = usual | {slot: slots[slot][1]}
            changed = {"title": title.format(**other), "text": text.format(**other)}
            if part == "field":
                yield part, first, first | {slot: other[slot], "source": source}
            elif changed[part] != first[part]:
                # A title alone tells them apart only if the text leaves the slot out.
                plain = {"text": text.format(**usual | {slot: "some"})} if part == "title" else {}
                own = {key: first[key] for key in ("title", "text")} | plain
                yield part, own, own | {part: changed[part], "source": source}


def main() -> None:
    table = Table("Pairs", "Should be", "Count", "Wrong")
    with gzip.open(SHARED / "data/reuters/docs.jsonl.gz") as lines:
        story = stories(Document(**orjson.loads(line)) for line in lines)
    labelled = tomllib.loads(Path(__file__).with_name("duplicate_pairs.toml").read_text())
    for label, should_be in ("different", "Two stories"), ("same", "One story"):
        pairs = [pair.split(":") for pair in labelled[label].split()]
        wrong = sum((story[a] == story[b]) != (label == "same") for a, b in pairs)
        table.row("Reuters", should_be, len(pairs), wrong)
    folded = [(kind, is_one_story(first, second)) for kind, first, second in notices()]
    for kind in "title", "text", "field", "reposted":
        wrong = [is_one != (kind == "reposted") for each, is_one in folded if each == kind]
        about = "Notices, reposted" if kind == "reposted" else f"Notices that differ in a {kind}"
        table.row(
            about, "One story" if kind == "reposted" else "Two stories", len(wrong), sum(wrong)
        )


if __name__ == "__main__":
    main()
