"""Checks of scalar options. Each returns the value in the type that the code wants."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable, Collection
from functools import cache
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

Choice = TypeVar("Choice")

MOST_THREADS = 4096


def check_threads(threads: object) -> int:
    """The number of threads, or 0 for every core."""
    return 0 if threads is None else check_count("threads", threads, 1, MOST_THREADS)


def check_level(level: object) -> float:
    return check_number("level", level, lambda x: 0 < x < 1, "between 0 and 1, such as 0.95")


def check_bounds(bounds: object) -> tuple[float, float] | None:
    """A pair (lower, upper), with None for no bound."""
    if bounds is None:
        return None
    if isinstance(bounds, Collection) and len(bounds) == 2:
        first, second = bounds
        lower = -math.inf if first is None else _real(first)
        upper = math.inf if second is None else _real(second)
        if lower < upper:
            return lower, upper
    raise ValueError(f"bounds must be a pair (lower, upper) with lower < upper; got {bounds!r}")


def check_number(name: str, value: object, holds: Callable[[float], bool], rule: str) -> float:
    if not holds(number := _real(value)):
        raise ValueError(f"{name} must be {rule}; got {value!r}")
    return number


def check_within(name: str, value: object, most: float) -> float:
    return check_number(
        name, value, lambda x: abs(x) <= most, f"a number from {-most:g} to {most:g}"
    )


def check_positive(name: str, value: object) -> float:
    return check_number(name, value, lambda x: 0 < x < math.inf, "a positive, finite number")


def check_not_negative(name: str, value: object) -> float:
    return check_number(name, value, lambda x: 0 <= x < math.inf, "0 or a positive, finite number")


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def check_count(name: str, value: object, least: int = 1, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}; got {value!r}")
    if int(value) > most:
        raise ValueError(f"{name} must be at most {most:,}; got {value!r}")
    return int(value)


def check_choice(name: str, value: object, choices: Collection[Choice]) -> Choice:
    for choice in choices:
        if isinstance(value, type(choice)) and value == choice:
            return choice
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def options_object(argument: str, choice: object, paths: dict[str, str], package: str) -> object:
    """A name becomes the default options of its "module.Class"; anything else stays."""
    if isinstance(choice, str):
        return _load(f"{package}.{paths[check_choice(argument, choice, paths)]}")()
    if isinstance(choice, type):
        raise ValueError(f"{argument} must be an object, not a class: pass {choice.__name__}()")
    return choice


@cache
def _load(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)


def _real(value: object) -> float:
    """NaN, which fails every comparison, for anything but a real number."""
    return float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
