"""Where the last run of each benchmark is kept."""

import json
from pathlib import Path

from fastbspline.runtime.backend import c_kernel

ROOT = Path(__file__).parents[1]
BACKEND = "c" if c_kernel else "numba"
_FOLDER = ROOT / "build" / "bench"


def keep(name, rows):
    _FOLDER.mkdir(parents=True, exist_ok=True)
    (_FOLDER / f"{name}.json").write_text(json.dumps(rows, indent=1))


def kept(name):
    return json.loads((_FOLDER / f"{name}.json").read_text())


def duration(nanoseconds):
    sizes = {"s": 1e9, "ms": 1e6, "µs": 1e3}
    unit, size = next(
        (pair for pair in sizes.items() if nanoseconds >= 0.9995 * pair[1]), ("ns", 1)
    )
    return f"{nanoseconds / size:.3g} {unit}"
