"""Erasure, retention, a change of model, and export and import."""
