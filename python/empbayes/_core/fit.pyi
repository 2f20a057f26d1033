import numpy as np
from numpy.typing import NDArray

from empbayes._core.definition import FitRecord, Parameters, Record
from empbayes._support.arrays import Floats, Ints

class Beyond(Record): ...
class Settings(Record): ...

class Sums:
    def merge(self, other: Sums, /) -> None: ...

class Pass:
    def run(
        self,
        offsets: Ints,
        estimate: Floats,
        se: Floats,
        weights: Floats | None,
        df: Floats | None,
        zero: Floats | None,
        covariates: Floats | None,
        counts: Floats | None,
        threads: int,
        /,
    ) -> Sums: ...

class Dialogue:
    def __init__(self, settings: Settings, groups: int, /) -> None: ...
    def done(self) -> bool: ...
    def next_pass(self) -> Pass: ...
    def absorb(self, sums: Sums, threads: int, /) -> None: ...
    def finish(self) -> tuple[Parameters, FitRecord]: ...

def fit_table(
    settings: Settings,
    estimate: Floats,
    se: Floats,
    covariates: Floats,
    group: NDArray[np.int32] | None,
    df: Floats | None,
    weights: Floats | None,
    counts: Floats | None,
    levels: list[int],
    groups: int,
    threads: int,
    /,
) -> tuple[Parameters, FitRecord]: ...
