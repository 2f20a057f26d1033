from typing import ClassVar, TypeAlias

from empbayes._support.arrays import Floats, Ints

_Curves: TypeAlias = tuple[Ints, Floats, Floats, Floats]  # offsets, x, value, bandwidth

class Kernel:
    epanechnikov: ClassVar[Kernel]
    triangular: ClassVar[Kernel]
    uniform: ClassVar[Kernel]

def summarise(
    offsets: Ints,
    x: Floats,
    y: Floats,
    weights: Floats | None,
    lowest: Floats,
    highest: Floats,
    count: Ints,
    /,
) -> tuple[Ints, Floats]: ...
def merge(
    first_offsets: Ints, first: Floats, second_offsets: Ints, second: Floats, /
) -> tuple[Ints, Floats]: ...
def fit(
    offsets: Ints,
    cells: Floats,
    kernel: Kernel,
    mean_bandwidth: float,
    variance_bandwidth: float,
    centred: bool,
    most_nodes: int,
    threads: int,
    /,
) -> tuple[_Curves, _Curves]: ...
