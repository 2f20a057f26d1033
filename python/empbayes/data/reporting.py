"""`Beyond`: which rows of a table were reported."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real

_LARGEST_Z = 15


@dataclass(frozen=True)
class Beyond:
    """Says that a table holds only the rows whose z-score, estimate / se, is past a threshold.

    Pass it as `reported=`. The prior is then that of all the rows, reported or not, and the
    posteriors are free of the winner's curse.

    Parameters
    ----------
    z : float
        The threshold, at most 15 in size. 0 says that no row was left out. With `df`, 1.96 serves
        for |t| > 1.96 and for p < 0.05 by a t test alike: the rows show which it was.
    sides : {2, 1}, default=2
        With 2, the rows above z and those below −z. With 1, those above a positive z, or those
        below a negative one.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> z = np.random.default_rng(0).normal(0, np.sqrt(2), 20_000)  # half of it is noise
    >>> model = eb.fit(z[np.abs(z) > 2], 1.0, reported=eb.Beyond(2))
    >>> model.posterior(3.0, 1.0).mean.round(1)
    array([1.5])
    """

    z: float
    sides: int = 2

    def __post_init__(self) -> None:
        if isinstance(self.sides, bool) or self.sides not in (1, 2):
            raise ValueError(f"sides must be 1 or 2; got {self.sides!r}")
        least = -_LARGEST_Z if self.sides == 1 else 0
        is_number = isinstance(self.z, Real) and not isinstance(self.z, bool)
        if not is_number or not least <= self.z <= _LARGEST_Z:
            raise ValueError(f"z must be a number from {least} to {_LARGEST_Z}; got {self.z!r}")

    def __str__(self) -> str:
        if self.sides == 2:
            return f"|z| above {self.z:.3g}"
        return f"z {'above' if self.z > 0 else 'below'} {self.z:.3g}"


ALL_ROWS = Beyond(0)
