from empbayes._support.arrays import Floats, Ints

def orthogonalise(
    columns: Floats, offsets: Ints, pivots: int, threads: int
) -> tuple[Floats, Floats]: ...
