"""The arguments of a joint call, sorted out into columns but not yet read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from empbayes._support.arrays import Floats
from empbayes._support.faults import brief
from empbayes.data import Schema, frames
from empbayes.data.columns import as_array, is_scalar
from empbayes.data.estimates import Estimates
from empbayes.data.request import Request, make_request, name_of

MOST_COLUMNS = 100
_WAYS = 'a matrix, one number for every pair, "independent" or "estimate"'


@dataclass(frozen=True)
class JointRequest:
    """Each column is a name in the data, or the values themselves."""

    names: tuple[str, ...]
    estimates: tuple[Any, ...]
    errors: tuple[Any, ...] | None  # the se; None with error_cov
    error_correlation: Floats | None  # None to estimate it or, in scoring, for the model's
    error_cov: Floats | None
    design: Request  # the covariates and groups

    def columns(self) -> dict[str, Any]:
        """Every column, under the name that messages give it."""
        named = {
            cell_argument(role, name): column
            for role, given in (("estimate", self.estimates), ("se", self.errors or ()))
            for name, column in zip(self.names, given, strict=False)
        }
        others = self.design.columns().items()
        return named | {role: each for role, each in others if role not in ("estimate", "se")}


def cell_argument(role: str, name: str) -> str:
    return f"{role} of column {name!r}"


def make_joint_request(
    estimate: Any,
    se: Any,
    data: Any,
    *,
    error_correlation: Any,
    error_cov: Any,
    fitted: tuple[Sequence[str], Schema] | None = None,
    **design: Any,
) -> JointRequest:
    """For a fit or, given a model's names and schema, for scoring. A request stands as it is."""
    if isinstance(estimate, JointRequest):
        return estimate
    if estimate is None and (fitted is None or data is None):
        raise ValueError("estimate is required: a matrix, or the names of columns of data")
    estimates, own = _columns(list(fitted[0]) if fitted and estimate is None else estimate, data)
    names = tuple(fitted[0] if fitted else (name or f"y{j}" for j, name in enumerate(own)))
    if len(estimates) != len(names):
        raise ValueError(f"estimate has {len(estimates)} columns, and the model {len(names)}")
    if len(set(names)) < len(names):
        raise ValueError(f"estimate has more than one column of the same name: {brief(names)}")
    check_order("estimate", own, names)

    if error_cov is not None:
        if se is not None or error_correlation is not None:
            raise ValueError("error_cov takes the place of se and error_correlation: pass it alone")
        errors, error_cov = None, _floats(error_cov, "error_cov")
    elif se is None:
        raise ValueError("se is required, or error_cov in its place")
    elif error_correlation is None and fitted is None:
        raise ValueError(
            f"error_correlation is required: {_WAYS}. Estimates that share their subjects have "
            "correlated errors, and taking those as independent makes the results far too sure"
        )
    else:
        errors = _errors(se, data, names)
    correlation = _correlation(error_correlation, names, for_fit=fitted is None)
    request = make_request(estimates[0], 1.0, data, schema=fitted[1] if fitted else None, **design)
    return JointRequest(names, estimates, errors, correlation, error_cov, request)


def _columns(
    given: Any, data: Any, argument: str = "estimate"
) -> tuple[tuple[Any, ...], list[str | None]]:
    """A matrix's columns, and their own names."""
    parts = given.values() if isinstance(given, Mapping) else given
    if isinstance(given, Mapping | list | tuple) and any(isinstance(p, Estimates) for p in parts):
        raise ValueError(
            f"{argument} holds counts or other Estimates, which a joint fit does not take: "
            "pass each one's .estimate and .se as columns"
        )
    if isinstance(given, Mapping) or frames.is_frame(given):
        keys = frames.column_names(given)
        _check_width(argument, len(keys))
        return tuple(given[key] for key in keys), list(map(str, keys))
    if not is_scalar(given) and any(map(_is_column, _first(given))):
        listed = tuple(given)
        if data is None and any(isinstance(each, str) for each in listed):
            raise ValueError(f"{argument} holds names, which need data=")
        _check_width(argument, len(listed))
        return listed, list(map(name_of, listed))
    matrix = as_array(given, argument)
    if matrix.ndim != 2:
        raise ValueError(
            f"{argument} must be a matrix of shape (rows, columns), or the names of several "
            f"columns; got shape {matrix.shape}"
        )
    _check_width(argument, matrix.shape[1])
    return tuple(matrix.T), [None] * matrix.shape[1]


def _first(items: Any) -> list[Any]:
    return [next(iter(items))] if len(items) else []


def _is_column(item: Any) -> bool:
    return isinstance(item, str) or (frames.library_of(item) is not None and not is_scalar(item))


def _check_width(argument: str, width: int) -> None:
    if not 2 <= width <= MOST_COLUMNS:
        raise ValueError(f"{argument} must have from 2 to {MOST_COLUMNS} columns; got {width}")


def check_order(argument: str, own: Sequence[Any], names: Sequence[str]) -> None:
    """Columns are paired by position, so a known name in another place is a mistake."""
    if any(name in names and name != wanted for name, wanted in zip(own, names, strict=True)):
        raise ValueError(
            f"{argument} has the columns {brief(list(own))}: put them in the order "
            f"{brief(list(names))}"
        )


def _errors(se: Any, data: Any, names: Sequence[str]) -> tuple[Any, ...]:
    if is_scalar(se):
        return (se,) * len(names)
    flat = isinstance(se, list | tuple | np.ndarray) and len(se) > 0 and all(map(is_scalar, se))
    errors, own = (tuple(se), [None] * len(se)) if flat else _columns(se, data, "se")
    if len(errors) != len(names):
        raise ValueError(f"se has {len(errors)} columns, but estimate has {len(names)}")
    check_order("se", own, names)
    return errors


def _floats(given: Any, argument: str) -> Floats:
    try:
        return np.array(given, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{argument} must hold numbers: {error}") from None


def _correlation(given: Any, names: Sequence[str], *, for_fit: bool) -> Floats | None:
    if isinstance(given, str) and given == "estimate" and not for_fit:
        raise ValueError(
            "error_correlation is estimated only in a fit: leave it out, for the fit's"
        )
    if given is None or (isinstance(given, str) and given == "estimate"):
        return None
    if isinstance(given, str | bool) and given != "independent":
        raise ValueError(f"error_correlation must be {_WAYS}; got {brief(given)}")
    d = len(names)
    matrix = _floats(0.0 if isinstance(given, str) else given, "error_correlation")
    if matrix.ndim == 0:
        matrix = np.where(np.eye(d, dtype=bool), 1.0, matrix)
    if matrix.shape != (d, d):
        raise ValueError(f"error_correlation must have shape {(d, d)}; got {matrix.shape}")
    if frames.is_frame(given):
        check_order("error_correlation", list(map(str, frames.column_names(given))), names)
    return matrix
