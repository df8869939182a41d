"""Replays labelled collections through the service, with a simulated reader."""
