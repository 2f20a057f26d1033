"""Checks of scalar options. Each returns the value in the type that the code wants."""

from __future__ import annotations

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import TypeVar

import numpy as np

Choice = TypeVar("Choice")

MOST_THREADS = 4096


def check_threads(threads: object) -> int:
    """The number of threads, or 0 for every core."""
    if threads is None:
        return 0
    count = check_count("threads", threads)
    if count > MOST_THREADS:
        raise ValueError(f"threads must be at most {MOST_THREADS}; got {threads!r}")
    return count


def check_level(level: object) -> float:
    number = _real(level)
    if not 0 < number < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95; got {level!r}")
    return number


def check_bounds(bounds: object, transform: str = "identity") -> tuple[float, float] | None:
    """A pair (lower, upper) for theta, with None for no bound, on the scale that is fitted."""
    if bounds is None:
        return None
    if isinstance(bounds, Collection) and len(bounds) == 2:
        first, second = bounds
        lower = -math.inf if first is None else _real(first)
        upper = math.inf if second is None else _real(second)
        if lower < upper and transform == "arcsine":
            if not (lower < 1 and upper > 0):
                raise ValueError(f"bounds of a proportion must overlap 0 to 1; got {bounds!r}")
            return math.asin(math.sqrt(max(lower, 0))), math.asin(math.sqrt(min(upper, 1)))
        if lower < upper:
            return lower, upper
    raise ValueError(f"bounds must be a pair (lower, upper) with lower < upper; got {bounds!r}")


def check_positive(name: str, value: object) -> float:
    number = _real(value)
    if not 0 < number < math.inf:
        raise ValueError(f"{name} must be a positive, finite number; got {value!r}")
    return number


def check_not_negative(name: str, value: object) -> float:
    number = _real(value)
    if not 0 <= number < math.inf:
        raise ValueError(f"{name} must be 0 or a positive, finite number; got {value!r}")
    return number


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def check_count(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}; got {value!r}")
    return int(value)


def check_choice(name: str, value: object, choices: Collection[Choice]) -> Choice:
    for choice in choices:
        if isinstance(value, type(choice)) and value == choice:
            return choice
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def _real(value: object) -> float:
    """NaN, which fails every comparison, for anything but a real number."""
    return float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
