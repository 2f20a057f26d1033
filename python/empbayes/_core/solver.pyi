from empbayes._support.arrays import Bools, Floats, Ints

MOST_GRID_NODES: int

class Sums:
    def merge(self, other: Sums, /) -> None: ...
    # offsets, z, nu, weights
    def points(self) -> tuple[Ints, Floats, Floats, Floats]: ...

class Pass:
    def run(
        self,
        offsets: Ints,
        z: Floats,
        nu: Floats,
        weights: Floats | None,
        threads: int,
        /,
    ) -> Sums: ...

class Solver:
    def __init__(
        self,
        rows: Floats,
        smoothing: Floats,
        offsets: Ints,
        locations: Floats,
        scales: Floats | None,
        pseudo_count: float,
        tol: float,
        max_passes: int,
        /,
    ) -> None: ...
    def done(self) -> bool: ...
    def next_pass(self) -> Pass: ...
    def absorb(self, sums: Sums, threads: int, /) -> None: ...
    # offsets, weights, positions, log-likelihoods, gaps, converged
    def solutions(self) -> tuple[Ints, Floats, Floats, Floats, Floats, Bools]: ...

def compression(rows: Floats, smoothing: Floats, /) -> Pass: ...

# weights, locations, log-likelihood, gap, converged, passes, rows used
def npmle(
    z: Floats,
    nu: Floats,
    weights: Floats | None,
    grid: Floats | None,
    smoothing: float,
    tol: float,
    max_passes: int,
    threads: int,
    /,
) -> tuple[Floats, Floats, float, float, bool, int, int]: ...
