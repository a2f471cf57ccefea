"""*Kernels*: functions of arrays and scalars that numba compiles. They check no index."""

import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

from numba import njit, typeof
from xxhash import xxh3_64_hexdigest

_OPTIONS = {"nogil": True, "fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Compile on first use, keep the result on disk if any folder allows, and run without the GIL.

    numba notices edits only of a kernel's own file, so the name under which it is kept has a
    digest of all the files beside that one, and of those here.
    """
    return _kept(function)


def kernel_of_steps[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """A `kernel` that calls `step`s and, like them, makes no array."""
    return _kept(function, _nrt=False)


def step[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Part of a kernel, which Python cannot call. It makes no array, and so counts no references
    to them, which would take longer than its work."""
    return cast("Callable[P, T]", njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function))


def exact_kernel[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """A `kernel_of_steps` that rounds as NumPy does, and heeds NaN."""
    return _kept(function, _nrt=False, fastmath=False)


def for_types_of(function: Any, *arguments: Any) -> Callable[..., Any]:
    """A kernel, compiled for arguments like these. It must be given no others, for it checks none.

    That spares each call the search for its types, which is slow for many arrays.
    """
    compiled: Callable[..., Any] = function.compile(tuple(map(typeof, arguments)))
    return compiled


def _kept[**P, T](function: Callable[P, T], **options: Any) -> Callable[P, T]:
    function.__qualname__ += f"_{_digest(Path(inspect.getfile(function)).parent)}"
    try:
        compiled = njit(cache=True, **_OPTIONS | options)(function)
    except RuntimeError:  # No folder is writable.
        compiled = njit(**_OPTIONS | options)(function)
    return cast("Callable[P, T]", compiled)


@cache
def _digest(folder: Path) -> str:
    files = [file for own in (folder, Path(__file__).parent) for file in sorted(own.glob("*.py"))]
    return xxh3_64_hexdigest(b"".join(map(Path.read_bytes, files)))
