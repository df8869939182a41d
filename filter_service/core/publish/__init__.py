"""From documents to stored alerts. Start with `publisher.py`."""
