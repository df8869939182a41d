"""The rule language: parsed once into a program, and run on batches of documents by a kernel."""

from filter_service.engine.rules.book import RuleBook
from filter_service.engine.rules.compiler import compile_rule
from filter_service.engine.rules.explain import Clause, RuleOutcome, check_rule, rule_spans

__all__ = ["Clause", "RuleBook", "RuleOutcome", "check_rule", "compile_rule", "rule_spans"]
