import numpy as np
from numpy.typing import NDArray

from empbayes._support.arrays import Floats

OF_T: int
NORMALS_USED: int

def spread_of(
    estimate: Floats,
    se: Floats,
    log_se: Floats,
    weights: Floats | None,
    skewed: bool,
    normals: Floats,
    /,
) -> tuple[float, float, Floats, Floats, float, Floats, Floats, Floats, NDArray[np.uint8]]: ...
