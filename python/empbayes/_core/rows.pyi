from typing import Any

from numpy.typing import NDArray

from empbayes._support.arrays import Floats

USABLE: int
MISSING: int
EXACT: int
UNINFORMATIVE: int

# The columns are estimate, se, covariates, group, df and weights; the last three may be None.
def all_usable(*columns: NDArray[Any] | None) -> bool: ...
def uses(*columns: NDArray[Any] | None) -> NDArray[Any]: ...

# column, position among the covariates, rule, row, value
def first_fault(*columns: NDArray[Any] | None) -> tuple[str, int, str, int, float] | None: ...

# row, column, rule
def first_count_fault(likelihood: str, counts: Floats, /) -> tuple[int, int, str] | None: ...
def plain_estimates(likelihood: str, counts: Floats, /) -> tuple[Floats, Floats]: ...
def within_limits(se: Floats, /) -> Floats: ...
