"""Joins the engine and the store."""
