"""Splines inside users' compiled code, and exported to C.

Importing this package makes `BSpline`, `NdBSpline`, `BSplineBasis` and `Interpolator` numba types.
`native` lays an object out for compiled code, `calls` routes a call on it to a *form*, and each
class has a module with its forms.
"""

from fastbspline.embed import basis, line, refit, table

__all__ = ["basis", "line", "refit", "table"]
