from collections.abc import Sequence
from typing import Any

from typing_extensions import Self

from empbayes._support.arrays import Bools, Floats, Ints

LOG_SE: int
INDEX: int
NEW_LEVEL: int

# Made from its fields, by position or by name. They are read-only, and documented in C++.
class Record:
    def __init__(self, *first: Any, **named: Any) -> None: ...
    def replace(self, **changes: Any) -> Self: ...
    def fields(self) -> tuple[Any, ...]: ...

class Term(Record):
    input: int
    breaks: Floats
    coefficients: Floats
    extrapolate: bool

class Moments(Record):
    mean: list[Term]
    variance: list[Term]
    floor: Floats
    log_variance: bool
    extra: list[Term]
    index: list[Term]
    lower: float
    upper: float
    zero_odds: list[Term]
    bias: list[Term]
    error: list[Term]
    def at(
        self, se: Floats, covariates: Floats, offsets: Ints, threads: int, /
    ) -> tuple[Floats, Floats]: ...

class Mixtures(Record):
    offsets: Ints
    weights: Floats
    locations: Floats
    scales: Floats
    null_mass: Floats

class NoisePrior(Record):
    df: float
    variance: float
    trend: float

class EmpiricalNull(Record):
    shift: float
    scale: float

class PooledRates(Record):
    mean: float

class SeLink: ...

class Parameters(Record):
    se_links: list[SeLink]
    near_null: tuple[Floats, Floats]
    transform: str
    likelihood: str
    noise: list[NoisePrior]
    nulls: list[EmpiricalNull]
    pooled_rates: list[PooledRates]
    moments: Moments
    priors: Mixtures
    groups: int
    bins: int
    def se_factor(self, group: Any, value: Floats, /) -> Floats: ...
    def effective_se(self, group: Any, estimate: Floats, se: Floats, /) -> Floats: ...

class Covariate(Record):
    name: str
    levels: Sequence[Any] | None
    auxiliary: bool

class FitRecord(Record):
    total: int
    missing: int
    exact: int
    uninformative: int
    rows: Ints
    slope_names: list[str]
    slopes: Floats
    slope_errors: Floats
    log_likelihood: Floats
    gap: Floats
    converged: Bools
    notes: list[str]
    se_from_estimate: Floats
    shortfall: Floats
    slope_freedom: Floats
    level_sds: Floats
    reported_z: Floats
    reported_sides: Ints

class Description(Record):
    method: str
    covariates: list[Covariate]
    by: str | None
    groups: Sequence[Any] | None
    fit: FitRecord | None
