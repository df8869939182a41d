"""What 1.0.0 stored goes on matching, although rules and words are now read differently."""

import gzip

import pytest

from filter_service import Document, FilterService, Profile
from filter_service.errors import RuleError
from tests.releases.words.write import RULES, SAVED


@pytest.fixture
def path(tmp_path):
    (tmp_path / "old.db").write_bytes(gzip.decompress(SAVED.read_bytes()))
    return tmp_path / "old.db"


@pytest.fixture
def old(path):
    with FilterService.open(path) as service:
        yield service


def alerted(service, text, **fields):
    return {alert.profile_id for alert in service.publish(Document(text=text, **fields))}


def test_a_rule_that_was_misread_now_means_what_it_says(old):
    assert "reversed" in alerted(old, "coffee from Kenya")
    assert "reversed" not in alerted(old, "coffee from Brazil")
    assert "range" in alerted(old, "a bicycle", price=250)
    assert [c.text for c in old.explain("reversed", "0").clauses] == ["coffee", "NOT Brazil"]


def test_a_rule_that_is_now_refused_goes_on_and_its_owner_is_told(old):
    def check(service, step):
        assert "doubtful" in alerted(service, f"Brent or OPEC, after {step}")
        assert "doubtful" not in alerted(service, f"OPEC alone, after {step}")
        warnings = {each.profile_id: each for each in service.profile_warnings(RULES)}
        assert warnings.keys() == {"doubtful", "both"}
        assert warnings["doubtful"].kind == "doubtful"
        assert "column 6, the operator is OR" in warnings["doubtful"].message

    check(old, "opening")
    old.rebuild(language="german")
    check(old, "a rebuild")
    for change in ({"paused": True}, {"paused": False}, {"query": "opec", "threshold": "all"}):
        old.subscribe(old.profile("doubtful").model_copy(update=change))
    check(old, "edits")
    assert old.preview(old.profile("doubtful")).matches == 3
    assert [c.text for c in old.explain("doubtful", "0").clauses] == ["opec", "or", "brent"]
    with FilterService.open(":memory:") as new:
        new.import_((("", record) for record in old.export()), pytest.fail)
        check(new, "an import")

    for name, rule in (("another", RULES["doubtful"]), ("doubtful", "opec or wti")):
        with pytest.raises(RuleError, match="operator is OR"):
            old.subscribe(Profile(id=name, rule=rule))
    old.subscribe(Profile(id="doubtful", rule="opec OR brent"))
    assert old.profile_warnings(["doubtful"]) == []


def test_a_translated_rule_joins_the_conditions_of_a_query(old):
    old.subscribe(Profile(id="p", query="tea -iced", rule="green !mint", threshold="all"))
    found = ["p" in alerted(old, f"{kind} green tea") for kind in ("hot", "iced", "mint")]
    assert found == [True, False, False]
