"""What results share: they cannot be changed, compute on first use, and print as tables."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Generic, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from empbayes._support.report import Report, TextTable

Value = TypeVar("Value")
Scalar = TypeVar("Scalar", bound=np.generic)


class Result:
    """A subclass is a frozen dataclass, or passes its fields to `_set`. It defines `_report`."""

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable: cannot set {name!r}")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable: cannot delete {name!r}")

    def _set(self, **fields: object) -> None:
        vars(self).update(fields)
        self.__post_init__()

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                read_only(value)

    def __getstate__(self) -> dict[str, Any]:
        """Without what can be computed again."""
        kind = type(self)
        return {k: v for k, v in vars(self).items() if not isinstance(getattr(kind, k, None), lazy)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)

    def _report(self) -> TextTable | Report:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self._report())

    def _repr_html_(self) -> str:
        return self._report()._repr_html_()


class Tabular(Result):
    """A result that is one table. A subclass defines `_columns`, `_title` and `origin`."""

    origin: Any  # its `frame` makes a data frame of the kind that came in
    _numbered: ClassVar[str | None] = None  # what to call rows of which only the first are printed

    def to_frame(self) -> Any:
        """Give the result's table as a data frame.

        Returns
        -------
        data frame
            Of the kind that came in. One with a line for each row keeps the rows' index.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> list(post.ranks().to_frame().columns)
        ['rank', 'expected_rank', 'rank_lower', 'rank_upper']
        """
        return self.origin.frame(self._columns())

    def summary(self) -> TextTable:
        """Give the table that printing shows.

        Returns
        -------
        TextTable
            It prints as text, and as HTML in a notebook.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> post.ranks().summary().title
        'Ranks (1 is the largest), with 95% intervals'
        """
        return TextTable.of(
            self._title(), self._columns(), self._notes(), self._numbered, self.origin.row_names
        )

    def _report(self) -> TextTable:
        return self.summary()

    def _columns(self) -> Mapping[str, Any]:
        raise NotImplementedError

    def _title(self) -> str:
        raise NotImplementedError

    def _notes(self) -> list[str]:
        return []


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
