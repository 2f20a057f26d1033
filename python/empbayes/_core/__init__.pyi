from typing import ClassVar

from . import least_squares as least_squares
from . import local_linear as local_linear
from . import model as model
from . import noise as noise
from . import solver as solver
from . import sorting as sorting
from . import spline as spline

LARGEST_VALUE: float
SMALLEST_SE: float

class Isa:
    baseline: ClassVar[Isa]
    avx2: ClassVar[Isa]
    avx512: ClassVar[Isa]
    @property
    def name(self) -> str: ...
    @property
    def value(self) -> int: ...

def widest_isa() -> Isa: ...
def set_active_isa(isa: Isa) -> None: ...
