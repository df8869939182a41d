"""Two days of model-written news about invented organisations, and three profiles to follow it."""

from pathlib import Path

NEWS = Path(__file__).with_name("news.jsonl")
PROFILES = Path(__file__).with_name("profiles.jsonl")
