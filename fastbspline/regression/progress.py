"""Telling the user how a long fit goes."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from sklearn.exceptions import ConvergenceWarning
lazy from tqdm import tqdm

#: Counts some more steps, and shows a note beside them.
Advance = Callable[[int, str], None]


@contextlib.contextmanager
def progress(shown: bool, title: str, total: int | None = None) -> Iterator[Advance]:
    """A progress bar on standard error, if `shown`."""
    if not shown:
        yield lambda steps, note: None
        return
    with tqdm(desc=title, total=total, unit=" steps") as bar:

        def advance(steps: int, note: str) -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.update(steps)

        yield advance


def warn_unconverged(estimator: object, max_iter: int) -> None:
    """Say that a fit ran out of steps."""
    warnings.warn(
        f"{type(estimator).__name__} stopped at max_iter={max_iter} while the marginal "
        "likelihood was still rising. Raise max_iter.",
        ConvergenceWarning,
        skip_file_prefixes=(str(Path(__file__).parent),),
    )
