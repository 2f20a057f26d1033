from typing import ClassVar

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
