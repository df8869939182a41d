"""The server: HTTP API, event streams and pages. `app.py` puts it together."""
