"""The service as a Kafka consumer group: documents and votes in, alerts and dead letters out.

The order of commits, on which every guarantee rests:

1. Dead letters are acknowledged by the broker.
2. Effects and offsets commit in one database transaction, which fails if the stored offsets are
   no longer the ones that this worker read from.
3. Offsets are committed to Kafka, for its tools to show. Workers never read them back.
4. Stored alerts are sent, and the relay's cursor moves once the broker has acknowledged them.
"""
