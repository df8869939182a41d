"""TLS and SASL, against the broker's own listeners."""

import pytest
import trustme
from pydantic import ValidationError

from filter_service import Settings
from filter_service.errors import InputError
from tests.servers.kafka import USER
from tests.servers.process import wait_until


def sasl(kafka, **changes):
    return {
        "kafka_brokers": kafka.sasl_brokers,
        "kafka_ca_file": kafka.ca_file,
        "kafka_username": USER,
        "kafka_password": kafka.password,
    } | changes


def assert_works(rig, options):
    rig.send(rig.documents, {"id": "a", "text": "oil"})
    rig.work(**options)
    assert [alert["document_id"] for alert in rig.values(rig.alerts)] == ["a"]


def test_tls_with_a_client_certificate(rig, kafka):
    files = {"kafka_ca_file": kafka.ca_file, "kafka_cert_file": kafka.client_file}
    assert_works(rig, {"kafka_brokers": kafka.tls_brokers, **files})


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_sasl_over_tls(rig, kafka, mechanism):
    assert_works(rig, sasl(kafka, kafka_sasl_mechanism=mechanism))


def test_the_default_trust_store_is_the_systems(rig, kafka, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(kafka.ca_file))
    assert_works(rig, sasl(kafka, kafka_ca_file=None))


def test_what_waiting_cannot_cure_stops_the_worker_with_its_cause(rig, kafka, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    for changes, cause in [
        ({"kafka_password": "mistyped"}, "Authentication failed"),
        ({"kafka_ca_file": None}, "certificate verify failed"),
        ({"kafka_ca_file": tmp_path / "other.pem"}, "certificate verify failed"),
        ({"kafka_brokers": kafka.sasl_brokers.replace("127.0.0.1", "localhost")}, "mismatch"),
        ({"kafka_ca_file": tmp_path / "absent.pem"}, "absent.pem"),
    ]:
        with (
            pytest.raises(InputError, match=cause),
            rig.worker(**sasl(kafka, **changes)) as running,
        ):
            running.result(timeout=60)


def test_plain_text_on_a_tls_port_is_explained(rig, kafka, caplog):
    with rig.worker(kafka_brokers=kafka.tls_brokers):
        wait_until(lambda: "does that port speak PLAINTEXT?" in caplog.text, "the hint", 60)


def test_a_password_goes_over_tls_unless_told_otherwise():
    assert Settings(kafka_username="u", kafka_password="p").kafka_protocol == "SASL_SSL"
    with pytest.raises(ValidationError, match="needs both"):
        Settings(kafka_username="u")
