"""A kernel gives the same bits whether it is interpreted or compiled."""

import math
import operator
import pkgutil
from contextlib import suppress
from copy import deepcopy
from functools import partial
from importlib import import_module
from itertools import product
from unittest import mock

import numba
import numpy as np
import pytest
from numba.core.registry import cpu_target

from filter_service import engine
from filter_service.engine import interpreted, jit
from tests.compile_kernels import MODELS, call_every_kernel

UNSET = 0xA5
"""Fills what `np.empty` gives an interpreted kernel, where the compiled one may have anything."""


@pytest.fixture(autouse=True)
def endless_budget(monkeypatch):
    monkeypatch.setattr(interpreted.budget, "steps", math.inf)


def cut_short(translated, *arguments):
    """As if the budget had run out at the last step."""
    translated(*arguments)
    raise interpreted.OutOfStepsError


def marked_empty(shape, dtype=float):
    array = np.zeros(shape, dtype)
    array.reshape(-1).view(np.uint8)[:] = UNSET
    return array


def assert_same(ours, compiled, name):
    assert type(ours) is type(compiled), name
    if isinstance(ours, tuple):
        for pair in zip(ours, compiled, strict=True):
            assert_same(*pair, name)
    elif isinstance(ours, np.ndarray):
        assert (ours.dtype, ours.shape) == (compiled.dtype, compiled.shape), name
        bits = f"u{ours.itemsize}"
        differ = ours.view(bits) != compiled.view(bits)
        assert (ours.view(bits)[differ] == marked_empty(1, bits)).all(), name
    else:
        assert ours == compiled, name


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_every_kernel_of_the_engine_gives_the_same_either_way(monkeypatch):
    for module in pkgutil.walk_packages(engine.__path__, f"{engine.__name__}."):
        import_module(module.name)
    kernels = [each for each in jit._kernels if each.__module__.startswith(engine.__name__)]
    unreached = {each.py_func for each in kernels}
    translate = interpreted.translate

    def noting(function, callees):
        translated = translate(function, callees)
        return lambda *arguments: (unreached.discard(function), translated(*arguments))[1]

    def both_ways(kernel, *arguments):
        name, copies = f"{kernel.__module__}.{kernel.__name__}", deepcopy(arguments)
        with suppress(interpreted.OutOfStepsError):
            interpreted.run(partial(cut_short, kernel.translated), *copies)
        assert_same(copies, arguments, f"{name} changes an array other than by assignment")
        with mock.patch.object(np, "empty", marked_empty):
            ours = interpreted.run(kernel.translated, *copies)
        compiled = kernel.dispatcher(*arguments)
        assert_same((ours, copies), (compiled, arguments), name)
        return compiled

    monkeypatch.setattr(interpreted, "translate", noting)
    monkeypatch.setattr(jit._Kernel, "__call__", both_ways)
    monkeypatch.setattr("filter_service.engine.parallel.cores", lambda: 1)
    for model in MODELS:
        call_every_kernel(model)
    assert not unreached, "extend tests/compile_kernels.py"


def test_numbers_are_promoted_as_numba_promotes_them():
    kinds = [np.dtype(code).type for code in "? i1 u1 i2 u2 i4 u4 i8 u8 f4 f8".split()]  # noqa: SIM905
    names = ("add", "sub", "mul", "truediv", "floordiv", "mod", "lshift", "rshift", "and", "xor")
    context = cpu_target.typing_context
    context.refresh()
    for name, left, right in product(names, kinds, kinds):
        given = numba.from_dtype(left), numba.from_dtype(right)
        if name in names[:6] or not {left, right} & {np.float32, np.float64}:
            found = context.resolve_function_type(getattr(operator, f"__{name}__"), given, {})
            ours = numba.from_dtype(interpreted.operand_type(name, left, right))
            assert ours == found.return_type, (name, left, right)


def edges(small, single, out):
    out[0] = small[0] + 200
    out[1] += small[0] * 0x2545F4914F6CDD1D
    third = single[0] / 3
    return (
        small[0] << 8,
        2**62 * len(out) * 2 + 1,
        third,
        single[0] * single[0],
        float(single[0]) * single[0],
        max(single[0], 0.0) * single[0],
        single[0] == 0.1,
        1.0 / (len(out) - 2),
        math.exp(1e4 * single[0]),
        math.sqrt(single[0]),
    )


@pytest.mark.filterwarnings("error")
def test_overflow_precision_and_division_by_zero_are_as_in_compiled_code():
    def given():
        return np.array([200], np.uint8), np.array([0.1], np.float32), np.zeros(2, np.int8)

    ours, theirs = given(), given()
    result = interpreted.run(interpreted.translate(edges, {}), *ours)
    assert_same((result, ours), (numba.njit(error_model="numpy")(edges)(*theirs), theirs), "edges")
