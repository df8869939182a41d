"""How a typed query is read: its alternatives, exclusions and filters, without its wording."""

from filter_service.engine.query.parser import MAX_ALTERNATIVES, ParsedQuery, Part, parse_query

__all__ = ["MAX_ALTERNATIVES", "ParsedQuery", "Part", "parse_query"]
