from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from empbayes._core.definition import Description, Parameters
from empbayes._support.arrays import Floats, Ints

class Summary:
    cdf: ClassVar[Summary]
    sf: ClassVar[Summary]
    point_mass: ClassVar[Summary]
    smaller_side: ClassVar[Summary]
    pdf: ClassVar[Summary]
    quantile: ClassVar[Summary]
    region_level: ClassVar[Summary]

class SetKind:
    hpd: ClassVar[SetKind]
    region: ClassVar[SetKind]

class Model:
    description: Description
    parameters: Parameters
    takes_new_levels: bool
    def __init__(self, description: Description, parameters: Parameters, /) -> None: ...
    @staticmethod
    def from_json(text: str, /) -> Model: ...
    def save(self, path: bytes, /) -> None: ...
    def to_json(self) -> str: ...
    def se_at_centre(self, estimate: Floats, se: Floats, group: int, /) -> Floats: ...
    # Each copy's row, se and chance.
    def true_errors(
        self,
        estimate: Floats,
        se: Floats,
        covariates: Floats,
        group: NDArray[np.int32] | None,
        df: Floats,
        /,
    ) -> tuple[Ints, Floats, Floats]: ...
    def moments_se(self, se: Floats, group: NDArray[np.int32] | None, df: Floats, /) -> Floats: ...

class Scoring:
    def __init__(
        self,
        model: Model,
        estimate: Floats,
        se: Floats,
        covariates: Floats,
        group: NDArray[np.int32] | None,
        df: Floats | None,
        threads: int,
        /,
        counts: Floats | None = None,
    ) -> None: ...
    def mean_and_sd(self) -> tuple[Floats, Floats]: ...
    def log_marginal(self) -> Floats: ...
    def interval(self, level: float, /) -> tuple[Floats, Floats]: ...
    def prior_moments(self) -> tuple[Floats, Floats, Floats]: ...
    def evaluate(self, summary: Summary, argument: Floats, /) -> Floats: ...
    def unseen(self) -> Scoring: ...
    def tails(self, t: Floats, /) -> tuple[Floats, Floats, Floats]: ...
    def partial_means(self, t: Floats, /) -> tuple[Floats, Floats]: ...
    def expected_region_length(self, level: float, /) -> Floats: ...
    def svalue(self, lfsr: Floats, /) -> Floats: ...
    def sample(self, uniform: Floats, normal: Floats, from_prior: bool, /) -> Floats: ...
    def level_sets(self, kind: SetKind, level: float, /) -> tuple[Ints, Floats, Floats]: ...

def snapshot(values: Floats, threads: int, /) -> Floats: ...
