"""The commands as processes, beside Kafka's own console tools."""

import signal

import httpx
import orjson

from tests.servers.process import free_ports, wait_until


def lines(text):
    return [orjson.loads(line) for line in text.splitlines()]


def test_console_tools_metrics_and_a_clean_stop(rig, tmp_path):
    [port] = free_ports(1)
    documents = '{"id": "a", "title": "Öl: oil rises"}\nnot JSON\n{"id": "b", "text": "cricket"}\n'
    with rig.process(tmp_path / "log", "worker", "--metrics-port", port) as worker:
        rig.tool("ConsoleProducer", "--topic", rig.documents, stdin=documents)
        vote = '{"profile_id": "oil", "document_id": "a", "relevant": true}\n'
        rig.tool("ConsoleProducer", "--topic", rig.feedback, stdin=vote)
        consumed = rig.tool(
            "consumer.ConsoleConsumer",
            *("--include", f"{rig.alerts}|{rig.dead_letters}", "--from-beginning"),
            *("--max-messages", 2, "--property", "print.key=true"),
        )
        rig.settle()
        lag = f'filter_service_kafka_lag{{partition="1",topic="{rig.documents}"}} 0.0'
        url = f"http://127.0.0.1:{port}/metrics"
        wait_until(lambda: lag in httpx.get(url, trust_env=False).text, "no lag")
        assert "filter_service_kafka_alerts_total 1.0" in httpx.get(url, trust_env=False).text
        wait_until(lambda: list(rig.service.votes()), "the vote")
        worker.send_signal(signal.SIGTERM)
        assert worker.wait(60) == 0

    values = dict(line.split("\t") for line in consumed.splitlines() if "\t" in line)
    assert orjson.loads(values.pop("oil"))["title"] == "Öl: oil rises"
    assert orjson.loads(values.popitem()[1])["value"] == "not JSON"
    assert {entry["level"] for entry in lines((tmp_path / "log").read_text())} == {
        "info",
        "warning",
    }


def test_produce_sends_files_and_maps_them_once(rig, tmp_path):
    file = tmp_path / "news.csv"
    file.write_text(f"ref,story,source\n1,oil,wire\n2,,wire\n3,{'x' * 20_000},wire\n4,oil too,\n")
    fields = {"id": "ref", "text": "story", "title": "text"}
    result = rig.run("produce", file, fields=fields, kafka_max_record_bytes=10_000)
    assert result.returncode == 1
    assert "news.csv, line 3" in result.stderr
    assert "document 3" in result.stderr
    assert "Sent 2 documents" in result.stderr

    rig.work(fields=fields)
    assert sorted(record.key for record in rig.read(rig.documents)) == [b"1", b"4"]
    stored = rig.service.document("1")
    assert (stored.title, stored.text, stored.source) == (None, "oil", "wire")


def test_produce_says_when_there_is_no_broker(rig):
    [closed] = free_ports(1)
    result = rig.run("produce", "-", stdin='{"text": "oil"}', kafka_brokers=f"127.0.0.1:{closed}")
    assert result.returncode == 1
    assert "out of reach" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_dry_run_shows_readings_and_changes_nothing(rig, tmp_path):
    rig.send(rig.documents, {"after": {"body": "oil"}}, None, b"{", {"text": "x"}, key=b"a")
    rig.vote("oil", "a", None)
    mapping = ["--field", "id=$key", "--field", "text=after.body"]
    result = rig.run("worker", "--dry-run", "--limit", 3, *mapping, db=tmp_path / "unused.db")
    rows = lines(result.stdout)
    assert [row["kind"] for row in rows] == ["document", "withdrawal", "dead letter", "vote"]
    assert (rows[0]["reading"]["id"], rows[0]["reading"]["text"]) == ("a", "oil")
    assert not (tmp_path / "unused.db").exists()
    assert rig.values(rig.dead_letters) == []
    groups = rig.admin(lambda client: client.list_consumer_groups())
    assert rig.options["kafka_group"] not in [group for group, _ in groups]
