"""`scipy.interpolate.make_interp_spline`."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbspline.bases.bspline import BSplineBasis
from fastbspline.fitting.collocation import per_unit
from fastbspline.fitting.end_conditions import Derivative, one_end
from fastbspline.fitting.interpolation import interpolate
from fastbspline.fitting.triangle import substitute
from fastbspline.kernels.collocation import MOST_SWING
from fastbspline.kernels.scan import LARGEST, first_unsorted, largest_size
from fastbspline.kernels.triangles import eliminate_rows
from fastbspline.runtime.compile import Floats, Indices, unchecked
from fastbspline.runtime.memory import require_memory
from fastbspline.scipy.bspline import BSpline
from fastbspline.scipy.conventions import axis_first
from fastbspline.splines.arrays import Numbers, as_numbers, as_vector, flat, numeric, require_finite
from fastbspline.splines.knots import Knots, as_degree, clamped_knots
from fastbspline.splines.sites import sorted_sites

# In SciPy each name is one condition, whatever the degree.
_NAMED = {"clamped": [(1, 0.0)], "natural": [(2, 0.0)]}


def make_interp_spline(
    x: ArrayLike,
    y: ArrayLike,
    k: int = 3,
    t: ArrayLike | None = None,
    bc_type: Any = None,
    axis: int = 0,
    check_finite: bool = True,
) -> BSpline:
    """The spline of degree k through the points (x, y).

    Parameters
    ----------
    x : array_like, shape (n,)
        Distinct sites.
    y : array_like, with n entries along `axis`
        Real or complex values.
    k : int
        The degree.
    t : array_like, optional
        The knots: n + k + 1, and one more for each derivative that `bc_type` fixes.
    bc_type : str or pair, optional
        ``"not-a-knot"``, which is the default; ``"periodic"``; ``"clamped"`` (f' = 0);
        ``"natural"`` (f'' = 0); or for each end None, one of the last two names or a list of
        ``(order, value)``.
    axis : int
        The axis of y that runs over the sites.
    check_finite : bool
        Has no effect: NaN and infinity are always refused.

    Examples
    --------
    >>> make_interp_spline([0, 1, 2, 3], [0, 1, 8, 27])([1.5, 4]).round(12)
    array([ 3.375, 64.   ])
    """
    sites_first, axis = axis_first(y, axis, "y")
    bc = _as_bc(bc_type, sites_first.shape[1:])
    if t is not None and not _are_default(t := as_vector(t, "t"), x := as_vector(x, "x"), k, bc):
        return BSpline._from_parts(*_on_given_knots(x, sites_first, k, t, bc), axis)
    y = np.moveaxis(sites_first, 0, axis) if axis else sites_first
    if bc == "periodic":
        x = as_vector(x, "x")
        spline = interpolate(x, _closed(x, y, axis), k, bc=bc, axis=axis)
    else:
        spline = interpolate(x, y, k, bc=bc, extrapolate=True, axis=axis)
    return BSpline._from_parts(spline._knots, spline._c, axis)


def _as_bc(bc_type: Any, shape: tuple[int, ...]) -> Any:
    """`bc_type` as `interpolate` takes it, for values of that shape."""
    if bc_type is None:
        return "not-a-knot"
    if isinstance(bc_type, str):
        if bc_type in ("not-a-knot", "periodic"):
            return bc_type
        ends = [bc_type, bc_type] if bc_type in _NAMED else []
    else:
        ends = list(bc_type) if np.iterable(bc_type) else []
    if len(ends) != 2:
        raise ValueError(
            'bc_type must be "not-a-knot", "periodic", "natural", "clamped" or a pair of lists of '
            f"(order, value), one for each end, but is {bc_type!r}."
        )
    if ends[0] is None and ends[1] is None:
        return "not-a-knot"
    return _as_end(ends[0], shape), _as_end(ends[1], shape)


def _as_end(end: Any, shape: tuple[int, ...]) -> Any:
    """SciPy takes a value of any shape that has the right size."""
    if isinstance(end, str):
        return _NAMED.get(end, end)
    try:
        pairs = [(nu, numeric(value, "a value in bc", allow_complex=True)) for nu, value in end]
    except TypeError, ValueError:
        # None, or something for `interpolate` to refuse.
        return end
    return [(nu, v.reshape(shape) if v.size == math.prod(shape) else v) for nu, v in pairs]


def _are_default(t: Floats, x: Floats, k: int, bc: Any) -> bool:
    """Whether t is the choice of sites that `interpolate`, which is faster, would make itself."""
    k = as_degree(k)
    skipped = (k + 1) // 2 if bc == "not-a-knot" else 1
    if bc == "periodic" or (bc == "not-a-knot" and k % 2 == 0) or len(x) < 2 * skipped:
        return False
    inner = x[skipped:-skipped]
    # Most other knots differ at once.
    if len(t) != len(inner) + 2 * k + 2 or (len(inner) and t[k + 1] != inner[0]):
        return False
    default = clamped_knots(x[0], inner, x[-1], k)
    return np.array_equal(t, default) and first_unsorted(x, LARGEST, False) < 0


def _closed(x: Floats, y: Numbers, axis: int) -> Numbers:
    """y with its first value in place of its last, if they are as close as SciPy asks."""
    if not 0 < len(x) == y.shape[axis]:
        return y
    first, last = ((slice(None),) * axis + (site,) for site in (x.argmin(), x.argmax()))
    if (y[first] == y[last]).all():
        return y
    y = as_numbers(y, "y", allow_complex=True, copy=True)
    with np.errstate(invalid="ignore", over="ignore"):
        close = abs(y[first] - y[last]) < 1e-15 + 1e-5 * abs(y[last])
    y[last] = np.where(close, y[first], y[last])
    return y


def _on_given_knots(
    x: ArrayLike, y: Numbers, k: int, t: ArrayLike, bc: Any
) -> tuple[Knots, Numbers]:
    if bc == "periodic":
        raise ValueError('bc_type="periodic" places its own knots, so t must be None.')
    knots, (x, order) = Knots.checked(t, k, "raise"), sorted_sites(x, "x")
    y, k = as_numbers(y, "y", allow_complex=True), knots.k
    if not 0 < len(x) == len(y):
        raise ValueError(f"x has {len(x)} points and y has {len(y)}. They need as many, not 0.")
    require_finite(y, "y")
    left, right = ([], []) if bc == "not-a-knot" else (one_end(bc[0], k), one_end(bc[1], k))
    if knots.size != len(x) + len(left) + len(right):
        raise ValueError(
            f"{len(x)} points and {len(left) + len(right)} end conditions need "
            f"{len(x) + len(left) + len(right) + k + 1} knots at degree {k}, but t has "
            f"{len(knots.t)}."
        )
    if order is not None:
        y = y[order]
    if left or right:
        x = np.concatenate([x[:1]] * len(left) + [x] + [x[-1:]] * len(right))
        y = np.concatenate([*_values_of(left, y), y, *_values_of(right, y)])
    knots.refuse_outside(x)
    require_memory(2 * len(x) * (k + 1), "interpolation", "Lower the degree.")
    t, first, rows = knots.t, np.empty(len(x), np.int32), np.empty((len(x), k + 1))
    knots.find_weights(knots.search(), x, 0, first, rows.ravel())
    for i, (nu, _) in [*enumerate(left), *enumerate(right, len(x) - len(right))]:
        rows[i], y[i] = _condition(t[first[i] : first[i] + 2 * k + 2], x[i], nu, y[i])
    return Knots(t, k, "polynomial"), _solve_rows(first, rows, y)


def _condition(t: Floats, x: float, nu: int, value: Numbers) -> tuple[Floats, Numbers]:
    """Both sides of ``f^(nu)(x) = value``, where t holds the knots of the B-splines at x.

    They are scaled like a site's row, so that neither pivots nor overflow depend on the units of x.
    """
    unit = math.ldexp(1, math.frexp(t[-1] - t[0])[1])
    row = BSplineBasis(t / unit, len(t) // 2 - 1).nonzero(x / unit, nu)[1]
    scale = abs(row).max()
    return row / scale, per_unit(value / scale, unit, nu)


def _values_of(end: list[Derivative], y: Numbers) -> Iterator[Numbers]:
    """Each as a row of y."""
    for _, value in end:
        if value.ndim and value.shape != y.shape[1:]:
            raise ValueError(
                f"a value in bc has shape {value.shape}, but each site has shape {y.shape[1:]}."
            )
        yield value[None] if value.shape == y.shape[1:] else np.full((1, *y.shape[1:]), value)


def _solve_rows(first: Indices, rows: Floats, y: Numbers) -> Numbers:
    """Solve the square system whose row i holds `rows[i]` from column `first[i]` on.

    On any knots but our own these windows drift about the diagonal, and may need pivoting.
    """
    (size, order), lead = rows.shape, np.arange(len(rows)) - first
    if lead.min() < 0 or lead.max() >= order:
        raise _singular(int(((lead < 0) | (lead >= order)).argmax()))
    if y.size == 0:
        return y.copy()
    given, largest = flat(y), unchecked(largest_size)
    r, c = np.zeros((size, order)), np.zeros((size, len(given) // size))
    unchecked(eliminate_rows)(first, rows.ravel(), given.copy(), r.ravel(), c.ravel())
    if np.count_nonzero(r[:, 0]) < size:
        raise _singular(int(np.abs(r[:, 0]).argmin()))
    substitute(r, c)
    if not largest(c.ravel()) / MOST_SWING <= largest(given):
        raise _singular(int(abs(c).max(axis=1).argmax()))
    shaped = c.view(y.dtype).reshape(y.shape)
    require_finite(shaped, "c", "Rescale y.")
    return shaped


def _singular(function: int) -> np.linalg.LinAlgError:
    return np.linalg.LinAlgError(
        f"on these knots the system is singular in float64, near coefficient {function}. Each "
        "B-spline needs a site or an end condition of its own, well inside its support. Move the "
        "knots, or leave t out."
    )
