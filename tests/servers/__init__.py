"""Real PostgreSQL and Kafka servers on loopback, for tests and benchmarks."""
