"""What a worker tells Prometheus."""

from prometheus_client import Counter, Gauge

RECORDS = Counter("filter_service_kafka_records", "Records taken in", ["topic"])
DEAD_LETTERS = Counter("filter_service_kafka_dead_letters", "Dead letters sent", ["topic"])
ALERTS = Counter("filter_service_kafka_alerts", "Alerts sent to the alerts topic")
OUTAGES = Counter("filter_service_kafka_outages", "Attempts lost to an outage", ["of"])
LAG = Gauge(
    "filter_service_kafka_lag",
    "Offsets between a partition's end and what is stored",
    ["topic", "partition"],
)
UNSENT_ALERTS = Gauge("filter_service_kafka_unsent_alerts", "Stored alerts not yet on the topic")
WAITING_VOTES = Gauge("filter_service_kafka_waiting_votes", "Votes ahead of their documents")
