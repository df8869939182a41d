"""Any mix of operations, against a brute force and against other batchings of itself."""

import math
from collections import Counter
from itertools import groupby
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filter_service import Document, FilterService, Profile, Settings
from filter_service.errors import NotFoundError, WithdrawnError

WORDS = ["oil", "gas", "coal", "wind", "tide", "solar", "grid", "price"]
RULES = {
    None: lambda words: True,
    "oil": lambda words: "oil" in words,
    "-gas": lambda words: "gas" not in words,
    "(wind OR tide) -coal": lambda words: bool({"wind", "tide"} & {*words}) and "coal" not in words,
    '"solar grid"': lambda words: "solar grid" in " ".join(words),
}

names = st.sampled_from("pqr")
ids = st.integers(0, 11).map(str)
texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(" ".join)


# Copies of three stories, some with a line added, so that most documents are near-duplicates.
STORIES = [" ".join(Random(seed).choices(WORDS, k=24)) for seed in range(3)]
copies = st.builds("{} {}".format, st.sampled_from(STORIES), st.sampled_from(["", "", *WORDS]))


def operations(thresholds, bodies=texts, withdrawals=0):
    profile = st.builds(
        Profile,
        id=names,
        query=texts,
        rule=st.sampled_from(list(RULES)),
        threshold=st.sampled_from(thresholds),
    )
    publish = st.tuples(st.just("publish"), st.builds(Document, id=ids, text=bodies))
    vote = st.tuples(st.just("feedback"), names, ids, st.sampled_from([True, False, None]))
    withdraw = st.tuples(st.just("withdraw"), ids)
    subscribe = st.tuples(st.just("subscribe"), profile)
    others = st.one_of(subscribe, st.tuples(st.just("unsubscribe"), names))
    rounds = st.tuples(
        st.lists(publish, min_size=withdrawals, max_size=5),
        st.lists(vote, max_size=4),
        st.lists(withdraw, min_size=withdrawals // 2, max_size=withdrawals),
        st.lists(others, max_size=1),
    )
    return st.tuples(
        st.lists(subscribe, min_size=2, max_size=3), st.lists(rounds, min_size=4, max_size=8)
    ).map(lambda drawn: drawn[0] + [step for parts in drawn[1] for part in parts for step in part])


def apply(service, name, *arguments):
    try:
        return getattr(service, name)(*arguments)
    except (NotFoundError, WithdrawnError):
        return None


class BruteForce:
    """The textbook method, one document and one profile at a time."""

    def __init__(self):
        self.df, self.n = Counter(), 0
        self.epoch = (Counter(), 0)
        self.versions, self.profiles, self.votes, self.alerted = {}, {}, {}, set()
        self.has_seen = {}

    @staticmethod
    def unit(weights):
        norm = math.hypot(*weights.values())
        return {word: weight / norm for word, weight in weights.items() if norm}

    def weigh(self, text, df, n):
        counts = Counter(text.split()).items()
        idf = {word: math.log((n + 1) / (df[word] + 0.5)) for word, _ in counts}
        return self.unit({word: (1 + math.log(tf)) * idf[word] for word, tf in counts})

    def rocchio(self, name):
        total = Counter(self.weigh(self.profiles[name].query, *self.epoch))
        for liked, coefficient in [(True, 0.75), (False, -0.15)]:
            voted = [text for text, vote in self.votes[name].values() if vote is liked]
            for text in voted:
                for word, weight in self.weigh(text, *self.epoch).items():
                    total[word] += coefficient * weight / len(voted)
        return self.unit(+total)

    def subscribe(self, profile):
        self.profiles[profile.id] = profile
        self.has_seen.setdefault(profile.id, set())
        self.votes.setdefault(profile.id, {})

    def unsubscribe(self, name):
        self.profiles.pop(name, None)
        self.votes.pop(name, None)
        self.has_seen.pop(name, None)
        self.alerted = {pair for pair in self.alerted if pair[0] != name}

    def feedback(self, name, key, relevant):
        if name in self.profiles and key in self.versions:
            self.votes[name][key] = (self.versions[key][-1], relevant)

    def publish(self, document):
        versions = self.versions.setdefault(document.id, [])
        if versions[-1:] == [document.text]:
            return {}
        versions.append(document.text)
        if len(versions) == 1:
            self.n += 1
            self.df.update(set(document.text.split()))
        weights, fired = self.weigh(document.text, self.df, self.n), {}
        for name, profile in self.profiles.items():
            if (document.id, document.text) in self.has_seen[name]:
                continue
            self.has_seen[name].add((document.id, document.text))
            score = sum(weight * weights.get(w, 0) for w, weight in self.rocchio(name).items())
            passes = profile.threshold == "all" or score >= profile.threshold
            if passes and RULES[profile.rule](document.text.split()):
                if (name, document.id) not in self.alerted:
                    fired[name] = score
                self.alerted.add((name, document.id))
        if len(versions) == 1 and self.n.bit_count() == 1:
            self.epoch = (self.df.copy(), self.n)
        return fired


@settings(max_examples=40)
@given(operations([0.1234, 0.4321, 0.7654, "all"]))
def test_the_service_agrees_with_brute_force(steps):
    expected = BruteForce()
    with FilterService.open(":memory:", Settings(language="none")) as service:
        for step in steps:
            alerts, wanted = apply(service, *step), apply(expected, *step)
            if step[0] == "publish":
                found = {alert.profile_id: alert.score for alert in alerts}
                assert found == pytest.approx(wanted, abs=1e-5)


def outcome(service):
    return [
        (alert.id, alert.profile_id, alert.document_id, alert.score, alert.duplicate_of)
        for alert in service.alerts()
    ]


def with_restarts(steps, restarts):
    with TemporaryDirectory() as folder:
        service = FilterService.open(Path(folder, "test.db"))
        for name, group in groupby(steps, lambda step: step[0]):
            if restarts():
                service.close()
                service = FilterService.open(Path(folder, "test.db"))
            if name == "publish":
                apply(service, name, [document for _, document in group])
            else:
                for step in group:
                    apply(service, *step)
        with service:
            return outcome(service)


def test_alerts_do_not_depend_on_batch_size_or_restarts():
    met = Counter()

    @settings(max_examples=25)
    @given(operations(["auto", "auto", 0.3, "all"], copies | copies | texts, 3), st.randoms())
    def check(steps, random):
        steps = [("subscribe", Profile(id="every", rule="-cricket")), *steps]
        with FilterService.open(":memory:") as service:
            for step in steps:
                apply(service, *step)
            one_by_one = outcome(service)
            published = {step[1].id for step in steps if step[0] == "publish"}
            withdrawn = published - service.documents(published).keys()
        assert with_restarts(steps, lambda: random.random() < 0.3) == one_by_one
        originals = {alert[-1] for alert in one_by_one} - {None}
        met.update(duplicate=bool(originals), withdrawal=bool(withdrawn))
        met.update(withdrawn_original=bool(originals & withdrawn))

    check()
    assert min(met["duplicate"], met["withdrawal"]) >= 12 and met["withdrawn_original"] >= 5


def test_a_withdrawn_copy_hides_no_earlier_one_until_a_restart():
    a, b, c = (("publish", Document(id=name, text=STORIES[0])) for name in "abc")
    steps = [("subscribe", Profile(id="p", rule="-cricket")), a, b, ("withdraw", "b"), c]
    running = with_restarts(steps, lambda: False)
    assert running == with_restarts(steps, lambda: True)
    assert [alert[-1] for alert in running] == [None, "a"]
