"""Analysis: from text to words, and from words to counted terms."""

from filter_service.engine.text.analyzer import Analyzer
from filter_service.engine.text.languages import language_name
from filter_service.engine.text.markup import visible_text

__all__ = ["Analyzer", "language_name", "visible_text"]
