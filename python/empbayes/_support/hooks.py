"""What a lower layer needs of a higher one. The package's top, which is above both, supplies it."""

from collections.abc import Callable

# From data in files or on a cluster, and the arguments of `open_dataset`, to a `Dataset`.
open_stream: Callable[..., object]
# From a C++ joint model to a `JointModel`.
wrap_joint: Callable[[object], object]
