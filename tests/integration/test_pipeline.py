"""Spare cores and remembered profiles change how fast alerts come, and nothing else."""

import random

import pytest

from filter_service import Document, FilterService, Profile
from filter_service.core.publish import pending, profile_index, speculation
from filter_service.engine import index, parallel

WORDS = [f"word{letter}{other}" for letter in "abcdef" for other in "ghjkm"]


def use_cores(monkeypatch, count):
    for module in (parallel, index, speculation):
        monkeypatch.setattr(module, "cores", lambda: count)


def words(rng, count):
    return " ".join(rng.choices(WORDS, k=count))


def profiles(rng, numbers):
    for number in numbers:
        kind = rng.choice([{"threshold": 0.3}, {}, {"rule": words(rng, 1)}, {"paused": True}])
        yield Profile(id=f"p{number}", query=words(rng, 3), **kind)


def run(seed):
    """One long publish over several epochs, with replays, edits and changes on the way."""
    rng = random.Random(seed)
    with FilterService.open(":memory:") as service:
        service.subscribe(profiles(rng, range(30)))
        service.subscribe(Profile(id="rule", rule=words(rng, 2)))

        def stream():
            sent = []
            for number in range(300):
                sent.append(Document(id=str(number), text=words(rng, 12)))
                yield sent[-1]
                if number % 41 == 40:
                    yield rng.choice(sent[-9:])
                if number % 53 == 52:
                    yield Document(id=rng.choice(sent[-9:]).id, text=words(rng, 12))
                if number % 67 == 66:
                    service.subscribe(profiles(rng, rng.sample(range(40), 12)))
                    service.unsubscribe(f"p{rng.randrange(30)}")
                    service.feedback("rule", "0", True)

        found = service.publish(stream())
    return [(a.id, a.profile_id, a.document_id, a.score, a.confidence) for a in found]


@pytest.mark.parametrize("seed", [1, 2])
def test_two_cores_give_the_alerts_of_one(monkeypatch, seed):
    monkeypatch.setattr(pending, "BATCH_DOCUMENTS", 7)
    monkeypatch.setattr(index, "SHARE", 1)
    use_cores(monkeypatch, 1)
    expected = run(seed)

    guesses, result = [], speculation.Speculation.result
    monkeypatch.setattr(
        speculation.Speculation,
        "result",
        lambda *given: guesses.append(result(*given)) or guesses[-1],
    )
    use_cores(monkeypatch, 2)
    assert run(seed) == expected != []
    assert any(guesses) and not all(guesses)


@pytest.mark.parametrize("seed", [1, 2])
def test_profiles_kept_for_the_next_epoch_match_as_those_read_again(monkeypatch, seed):
    monkeypatch.setattr(pending, "BATCH_DOCUMENTS", 7)
    expected = run(seed)
    for name, value in {"WORTH_CACHING": 2, "CHUNK": 8, "FEW_DOCUMENTS": 20}.items():
        monkeypatch.setattr(profile_index, name, value)
    assert run(seed) == expected != []


@pytest.mark.parametrize("cores", [1, 2])
def test_a_flood_of_alerts_is_committed_in_bounded_parts(monkeypatch, service, cores):
    use_cores(monkeypatch, cores)
    monkeypatch.setattr(profile_index, "MOST_PAIRS", 100)
    service.publish((Document(text=f"old {number}") for number in range(64)), history=True)
    service.subscribe(Profile(id=f"p{number}", rule="oil") for number in range(20))
    commits, hooks = [], []
    service.on_alerts(commits.append)
    found = service.publish([Document(text=f"oil {n}") for n in range(40)], also=hooks.append)
    assert [alert.id for alert in found] == list(range(1, 801))
    assert max(map(len, commits)) <= 120
    assert len(hooks) == 1


def test_ingest_counts_the_alerts_that_publish_would_return(service):
    service.subscribe(Profile(id="oil", rule="oil"))
    assert service.ingest([Document(text="Oil rose"), Document(text="Tin fell")]) == 1
    assert [alert.profile_id for alert in service.alerts()] == ["oil"]
