"""Two variants of an inner kernel, for the loops where the compiler's own choice is slow."""

from typing import Any

from xaikit.core.compiled import Function, inner_kernel


def inlined_kernel(function: Function) -> Function:
    """Merged into its caller, where passing its arrays would cost more than its work."""
    return _with_options(function, forceinline=True)


def ordered_kernel(function: Function) -> Function:
    """Keeps its order of operations. Free to reorder, LLVM moves divisions into inner loops."""
    return _with_options(function, fastmath={"contract", "nsz"})


def _with_options(function: Function, **options: Any) -> Function:
    compiled = inner_kernel(function)
    getattr(compiled, "targetoptions", {}).update(options)  # absent under NUMBA_DISABLE_JIT
    return compiled
