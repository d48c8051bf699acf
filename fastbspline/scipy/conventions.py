"""What SciPy's two spline classes have in common: rules as booleans, and assignable attributes."""

import functools
from typing import Any, Literal, Self

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from fastbspline.splines.arrays import Numbers, as_integer, numeric
from fastbspline.splines.knots import Rule

Extrapolate = bool | Literal["periodic"]


def rule_of(extrapolate: object, *, may_wrap: bool = True) -> Rule:
    """Our name for SciPy's `extrapolate`."""
    if not isinstance(extrapolate, str):
        return "polynomial" if extrapolate else "nan"
    if may_wrap and extrapolate == "periodic":
        return "periodic"
    choices = 'True, False or "periodic"' if may_wrap else "True or False"
    raise ValueError(
        f"extrapolate must be {choices}, but is {extrapolate!r}. "
        "fastbspline.BSpline and fastbspline.NdBSpline have more rules."
    )


def axis_first(values: ArrayLike, axis: int, name: str) -> tuple[Numbers, int]:
    """A view of `values` with `axis` in front, and that axis. A bad one is an AxisError."""
    array = numeric(values, name, allow_complex=True)
    if array.ndim == 0:
        raise ValueError(f"{name} must be an array, but is one number.")
    axis = normalize_axis_index(as_integer(axis, "axis", None), array.ndim, name)
    return np.moveaxis(array, axis, 0) if axis else array, axis


class Assignable:
    """A spline whose rule can change, for good or for one call."""

    __slots__ = ()

    _twins: dict[Rule, Self]

    @property
    def _rule(self) -> Rule:
        raise NotImplementedError

    def _with_rule(self, rule: Rule) -> Self:
        raise NotImplementedError

    def _under(self, rule: Rule) -> Self:
        """This spline under that rule. Tables hold the rule, so each has a twin that keeps them."""
        if rule == self._rule:
            return self
        twins: dict[Rule, Self] = getattr(self, "_twins", {})
        if rule not in twins:
            # Another thread may store its own dictionary meanwhile, so this one is not read back.
            self._twins = twins = twins | {rule: self._with_rule(rule)}  # type: ignore[misc]
        return twins[rule]

    def _become(self, new: Self) -> None:
        """Take every slot from a new spline, so that nothing cached from the old one survives."""
        for name in _slots_of(type(self).__mro__):
            if hasattr(new, name):
                setattr(self, name, getattr(new, name))
            elif hasattr(self, name):
                delattr(self, name)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)


@functools.lru_cache
def _slots_of(classes: tuple[type, ...]) -> list[str]:
    ours = (cls for cls in classes if cls.__module__.startswith("fastbspline."))
    return [name for cls in ours for name in vars(cls)["__slots__"] if name != "__weakref__"]
