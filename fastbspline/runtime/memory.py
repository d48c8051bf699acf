"""Refusing arrays that cannot fit, since an overcommitted allocation is killed, not refused."""

import os
import sys

# Windows has no sysconf, and does not overcommit.
_PHYSICAL_BYTES = (
    sys.maxsize
    if sys.platform == "win32"
    else os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
)


def require_memory(floats: int, purpose: str, remedy: str) -> None:
    """Raise ValueError if `floats` float64 numbers exceed the machine's memory."""
    if 8 * floats > _PHYSICAL_BYTES:
        raise ValueError(
            f"{purpose} needs {min(floats, 2**999) / 2**27:,.4g} GiB, but this machine has "
            f"{_PHYSICAL_BYTES / 2**30:,.1f} GiB of memory. {remedy}"
        )
