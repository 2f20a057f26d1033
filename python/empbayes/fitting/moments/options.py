"""Checks of the estimators' options."""

from __future__ import annotations

from numbers import Real

from empbayes._support.checks import check_count


def check_within(name: str, value: object, largest: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not abs(float(value)) <= largest:
        raise ValueError(f"{name} must be a number from {-largest:g} to {largest:g}; got {value!r}")


def check_count_up_to(name: str, value: object, least: int, most: int) -> None:
    if check_count(name, value, least) > most:
        raise ValueError(f"{name} must be at most {most}; got {value!r}")
