"""Real PostgreSQL, PgBouncer and Kafka servers on loopback, for tests and benchmarks."""
