import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from filter_service import Settings
from filter_service.errors import InputError
from filter_service.kafka.records import Record, dead_letter, read_record

SETTINGS = Settings(fields={"id": "$key"})
NAMES = st.sampled_from(["id", "text", "published", "profile_id", "document_id", "relevant"])
SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.text()
JSON = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(NAMES, inner))
BYTES = st.none() | st.binary() | JSON.map(orjson.dumps)
TOPICS = st.sampled_from([SETTINGS.kafka_documents_topic, SETTINGS.kafka_feedback_topic])


@given(TOPICS, BYTES, BYTES)
def test_any_record_is_read_or_refused_with_a_cause(topic, key, value):
    try:
        assert read_record(Record(topic, 0, 0, 0, key, value), SETTINGS)
    except InputError as error:
        assert str(error)


@given(st.binary(max_size=20), st.binary(max_size=20), st.text(max_size=20), st.integers(0, 3000))
def test_a_dead_letter_always_fits(key, value, cause, times):
    record = Record("t" * 249, 0, 0, 0, key * times, value * times)
    letter = dead_letter(record, cause * times, 9000)
    assert len(letter) <= 9000
    if not orjson.loads(letter)["truncated"] and value.isascii():
        assert orjson.loads(letter)["value"].encode() == record.value


@pytest.mark.parametrize("brokers", ["http://kafka:9092", "kafka:99999", "a..b", "kafka:9092,"])
def test_mistyped_brokers_are_refused(brokers):
    with pytest.raises(ValidationError, match="give host:port"):
        Settings(kafka_brokers=brokers)


def test_brokers_are_a_list():
    assert Settings(kafka_brokers="a.b:1, [::1]:2,c").kafka_brokers == "a.b:1,[::1]:2,c"
