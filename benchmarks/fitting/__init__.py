"""Fits the constants of the automatic threshold. See docs/learning.md."""
