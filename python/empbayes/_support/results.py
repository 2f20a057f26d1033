"""What results share: they cannot be changed, and they compute on first use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

Value = TypeVar("Value")
Scalar = TypeVar("Scalar", bound=np.generic)


class Immutable:
    """Refuses assignment. A subclass sets its fields through `vars(self)`."""

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable: cannot set {name!r}")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable: cannot delete {name!r}")


class lazy(Generic[Value]):
    """A property that is computed once.

    Before Python 3.12 `functools.cached_property` holds one lock for all instances, which would
    make threads queue and could be inherited, held, by a forked child.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value: Value = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return value


def read_only(array: NDArray[Scalar]) -> NDArray[Scalar]:
    """The same array, no longer writeable."""
    array.flags.writeable = False
    return array
