"""Analysis: from text to words, and from words to counted terms."""

from filter_service.engine.analysis.analyzer import Analyzer
from filter_service.engine.analysis.languages import language_name
from filter_service.engine.analysis.markup import Extracted, extract, visible_text

__all__ = ["Analyzer", "Extracted", "extract", "language_name", "visible_text"]
