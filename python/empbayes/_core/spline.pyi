import enum

from empbayes._support.arrays import Floats, Ints

LEAST_CUTOFF: float
MOST_PIECES: int
NODES_PER_PIECE: int

class ScaleFit(enum.Enum):
    none = 0
    constant = 1
    spline = 2

def largest(values: Floats, offsets: Ints, depth: int, /) -> Floats: ...
def sum_rows(
    curves: object,
    x: Floats,
    estimate: Floats,
    se: Floats,
    weights: Floats | None,
    offsets: Ints,
    depth: int,
    per_row: bool,
    threads: int,
    /,
) -> tuple[Floats, Floats, Floats, Floats]: ...
def sum_columns(
    curves: object, first: int, offsets: Ints, x: Floats, columns: Floats, sums: Floats, /
) -> None: ...
def update(
    curves: object,
    nodes: Floats,
    ordinary: Floats,
    column_sums: Floats,
    inverse: Floats,
    rank: Floats,
    step: Floats,
    variance: Floats,
    scale: ScaleFit,
    threads: int,
    /,
) -> None: ...
