"""Runs a kernel as Python, with the arithmetic that it has when Numba compiles it.

NumPy keeps `float32 * 0.5` in single precision and `uint8 + 1` in a byte, and Python's integers
never wrap. Numba works in 64 bits and wraps. So the kernel's source is read again, with a call in
place of each operator. Operations on whole arrays stay NumPy's.
"""

import ast
import inspect
import math
import operator
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np

Function = Callable[..., Any]


class OutOfStepsError(Exception):
    """The budget ran out during a kernel."""


class _Budget:
    """Counts operations, since the engine has no clock. All threads draw on it."""

    steps = 0


budget = _Budget()
_overwritten: ContextVar[list[tuple[Any, Any, Any]]] = ContextVar("overwritten")
"""Array, index and old value of each assignment by the running kernel."""

_OPERATORS = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Mod: "mod"},
    **{ast.FloorDiv: "floordiv", ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift"},
    **{ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor"},
}


def translate(function: Function, callees: Mapping[str, Function]) -> Function:
    """`callees` stand in for the kernels that it calls."""
    lines, first = inspect.getsourcelines(function)
    tree = _Rewriter().visit(ast.parse("\n" * (first - 1) + "".join(lines)))
    code = compile(ast.fix_missing_locations(tree), inspect.getfile(function), "exec")
    names = {**function.__globals__, **callees, **_BUILTINS}
    exec(code, names)
    translated: Function = names[function.__name__]
    return translated


def run(translated: Function, *arguments: Any) -> Any:
    """If it raises, its assignments to arrays are undone, so that it can be run again."""
    overwritten: list[tuple[Any, Any, Any]] = []
    token = _overwritten.set(overwritten)
    try:
        with np.errstate(all="ignore"):
            return _boxed(translated(*arguments))
    except BaseException:
        for array, index, value in reversed(overwritten):
            array[index] = value
        raise
    finally:
        _overwritten.reset(token)


def _boxed(result: Any) -> Any:
    """Numba returns Python's numbers."""
    if isinstance(result, tuple):
        return getattr(result, "_make", tuple)(map(_boxed, result))
    return result.item() if isinstance(result, np.generic) else result


class _Rewriter(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.decorator_list, node.body = [], [self.visit(each) for each in node.body]
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        return _call(f"__{_OPERATORS[type(node.op)]}__", node.left, node.right)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        before = self.visit(ast.parse(ast.unparse(node.target), mode="eval").body)
        after = _call(f"__i{_OPERATORS[type(node.op)]}__", before, self.visit(node.value))
        return ast.copy_location(ast.Assign([self.visit(node.target)], after), node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        operands = (node.left, *node.comparators)
        node.left, *node.comparators = (_call("__exact__", self.visit(each)) for each in operands)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Store):
            node.value = _call("__target__", node.value)
        return node


def _call(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


def operand_type(name: str, left: type, right: type) -> Any:
    """What Numba makes of both numbers before an operation. None if either is no number."""
    if not all(issubclass(each, int | float | np.number | np.bool_) for each in (left, right)):
        return None
    kinds = np.dtype(left).kind + np.dtype(right).kind
    if "f" in kinds:  # float32 holds with itself and with short integers
        is_short = np.uint16 not in (left, right) and np.promote_types(left, right) == np.float32
        return np.float32 if is_short else np.float64
    if name == "truediv":
        return np.float64
    if kinds == "bb" and name in ("and", "or", "xor"):
        return np.bool_
    return np.uint64 if kinds == "uu" or (kinds[0] == "u" and "shift" in name) else np.int64


def _step() -> None:
    if budget.steps <= 0:
        raise OutOfStepsError
    budget.steps -= 1


def _operation(name: str, apply: Function) -> Function:
    type_of: Function = cache(partial(operand_type, name))

    def operate(left: Any, right: Any) -> Any:
        _step()
        if kind := type_of(type(left), type(right)):
            left = left if type(left) is kind else kind(left)
            right = right if type(right) is kind else kind(right)
        return apply(left, right)

    return operate


class _Target:
    """An array that is assigned to. It keeps the low bits of a number too large for it."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __setitem__(self, index: Any, value: Any) -> None:
        _step()
        old = self._array[index]
        _overwritten.get().append(
            (self._array, index, old.copy() if type(old) is np.ndarray else old)
        )
        try:
            self._array[index] = value
        except OverflowError:
            self._array[index] = np.array(value).astype(self._array.dtype)


def _exact(compared: Any) -> Any:
    """Or NumPy would round the other side of a comparison to single precision."""
    _step()
    return np.float64(compared) if type(compared) is np.float32 else compared


def _extreme(choose: Function, *numbers: Any) -> Any:
    return choose(map(np.result_type(*map(type, numbers)).type, numbers))


def _of_math(name: str, number: Any) -> Any:
    """As C's function, which gives an infinity or NaN where Python's raises."""
    try:
        result = getattr(math, name)(number)
    except (OverflowError, ValueError):
        result = getattr(np, name)(np.float64(number))
    return np.float32(result) if type(number) is np.float32 else result


_BUILTINS = {
    **{
        f"__{form}{name}__": _operation(name, getattr(operator, f"__{form}{name}__"))
        for name in _OPERATORS.values()
        for form in ("", "i")
    },
    "__exact__": _exact,
    "__target__": _Target,
    "float": lambda value: value if type(value) is np.float32 else float(value),
    "int": lambda value: value if isinstance(value, np.integer) else np.int64(value),
    "min": partial(_extreme, min),
    "max": partial(_extreme, max),
    "math": SimpleNamespace(
        **vars(math) | {name: partial(_of_math, name) for name in ("exp", "log", "log1p", "sqrt")}
    ),
}
