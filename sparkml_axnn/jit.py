"""How kernels are compiled. No fast maths: it would assume away NaN and reorder sums."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No cache folder is writable, or the package is inside an archive.
        return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    """Compile a function that may allocate arrays."""
    return _compile(function)


def hot_kernel(function: Function) -> Function:
    """Compile a function that allocates nothing, so that its loops count no references."""
    return _compile(function, _nrt=False)


def inlined(function: Function) -> Function:
    """Compile a helper into the hot loops that call it."""
    return _compile(function, _nrt=False, forceinline=True)
