"""Loops over a run of floats. NumPy's own forms of these would allocate, which no kernel may."""

from fastbspline.kernels.primitives import multiply_add, read, write
from fastbspline.runtime.compile import Floats, FloatsOut, inlined


@inlined
def copy_run(source: Floats, start: int, count: int, target: FloatsOut, to: int) -> None:
    """target[to : to + count] = source[start : start + count]"""
    for i in range(count):
        write(target, to, i, read(source, start, i))


@inlined
def add_multiple(factor: float, a: Floats, out: FloatsOut) -> None:
    """out[: len(a)] += factor * a"""
    for i in range(len(a)):
        out[i] = multiply_add(factor, a[i], out[i])
