"""The one way that kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first call, release the GIL, and keep the machine code where a folder allows.

    Numba's cache watches only a kernel's own file, so a kernel calls no kernel of another file.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # a read-only install and no writable home
        compiled.enable_caching()
    return cast(Callable[P, R], compiled)
