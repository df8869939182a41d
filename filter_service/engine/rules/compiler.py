"""From a rule's tree to its program. `program.py` describes the layout."""

import struct
from dataclasses import dataclass

from filter_service.engine.analysis import language_name
from filter_service.engine.rules import program
from filter_service.engine.rules.contradiction import SINGLE_VALUED, Step, can_match
from filter_service.engine.rules.dialects import translate
from filter_service.engine.rules.parser import check_length, parse, refuse_unbracketed_or
from filter_service.engine.rules.program import ACCEPT, REJECT
from filter_service.engine.rules.tree import And, Near, Node, Not, Or, Phrase, Range, Test
from filter_service.errors import RuleError


def compile_rule(rule: str, language: str) -> bytes:
    """The stored form of a rule. Refuses one that cannot be read or can never match."""
    check_length(rule)
    translation = translate(rule)
    try:
        if translation.needs_brackets:
            refuse_unbracketed_or(translation.text)
        return compile_native(translation.text, language)
    except RuleError as error:
        raise RuleError(error.cause, translation.origins[error.position]) from None


def native_rule(rule: str, language: str) -> tuple[str, RuleError | None]:
    """A stored rule without other systems' syntax, and why it would be refused today, if so.

    Such a rule comes back as it is, and so goes on meaning what it did when it was accepted.
    """
    try:
        text = translate(rule).text
        if text != rule:
            compile_rule(rule, language)
    except RuleError as error:
        return rule, error
    return text, None


def compile_native(rule: str, language: str) -> bytes:
    """As `compile_rule`, but other systems' syntax is taken for words and punctuation."""
    name = language_name(language)
    assembly = assemble(parse(rule, name))
    doubtful = assembly.negates or assembly.needs & SINGLE_VALUED
    if doubtful and not can_match(assembly.steps, assembly.entry, name):
        raise RuleError("it can never match: its parts contradict each other", 0)
    return assembly.stored()


@dataclass(slots=True)
class Assembly:
    code: list[int]
    steps: dict[int, Step]
    needs: set[str]
    entry: int = REJECT
    negates: bool = False

    def stored(self) -> bytes:
        code = struct.pack(f"<{len(self.code)}q", self.entry, *self.code[1:])
        return " ".join(sorted(self.needs - {"", ":"})).encode() + b"\n" + code

    def emit(self, node: Node, yes: int, no: int) -> int:
        """Add a node's tests, last first so that each target is known, and return its address."""
        if isinstance(node, And):
            for part in reversed(node.parts):
                yes = self.emit(part, yes, no)
            return yes
        if isinstance(node, Or):
            for part in reversed(node.parts):
                no = self.emit(part, yes, no)
            return no
        if isinstance(node, Not):
            self.negates = True
            return self.emit(node.part, no, yes)
        address = len(self.code)
        if address > program.LONGEST:
            raise RuleError("the rule is too large: split it among several profiles", 0)
        self.steps[address] = (node, yes, no)
        self.code += self._instruction(node, yes, no)
        return address

    def _instruction(self, test: Test, yes: int, no: int) -> list[int]:
        if isinstance(test, Range):
            self.needs.add(f"<{test.field}")
            bounds = struct.unpack("<2q", struct.pack("<2d", test.low, test.high))
            header = program.header(program.RANGE, 1, 0, yes, no)
            return [header, test.key, program.df_hint(0, 0.9), *bounds]
        first: Phrase = test.left if isinstance(test, Near) else test
        slots, operation, extra = first.slots, program.PHRASE, []
        if isinstance(test, Near):
            slots, operation, extra = slots + test.right.slots, program.NEAR, [test.distance]
        self.needs.update([slot.need for slot in slots], [f":{first.field}"])
        size = len(first.slots)
        header = program.header(operation, size, len(slots) - size, yes, no)
        return [header, *[slot.key for slot in slots], *[slot.df_hint for slot in slots], *extra]


def assemble(node: Node) -> Assembly:
    assembly = Assembly([0, 0], {}, set())
    assembly.entry = assembly.emit(node, ACCEPT, REJECT)
    return assembly
